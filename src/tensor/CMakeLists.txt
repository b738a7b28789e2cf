ulpine_layer(tensor PUBLIC ulpine_base)
