ulpine_layer(api ONE_UNIT PUBLIC ulpine_artifacts)
