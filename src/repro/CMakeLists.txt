ulpine_layer(repro PUBLIC ulpine_check PRIVATE ulpine_emit)
