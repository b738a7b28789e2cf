find_package(nlohmann_json REQUIRED)

ulpine_layer(views PUBLIC ulpine_campaign ulpine_keep_f32 ulpine_bench
             PRIVATE nlohmann_json::nlohmann_json)

# The HTML page is text, compiled in as it is.
ulpine_embed(views page.inc NAME page/*.html page/*.css page/*.js)
