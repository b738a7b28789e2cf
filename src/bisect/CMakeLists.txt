ulpine_layer(bisect PUBLIC ulpine_check ulpine_repro)
