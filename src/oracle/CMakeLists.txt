ulpine_layer(oracle PUBLIC ulpine_reference)
