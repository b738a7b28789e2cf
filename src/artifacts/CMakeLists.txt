ulpine_layer(artifacts PUBLIC ulpine_views PRIVATE ulpine_emit)

# The templates are Python, compiled in as text.
ulpine_embed(artifacts templates.inc NAME_WE repro/templates/*.py ${PROJECT_SOURCE_DIR}/workers/user_class.py)
