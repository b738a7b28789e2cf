ulpine_layer(bisect PUBLIC ulpine_judge)
