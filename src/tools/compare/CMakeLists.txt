ulpine_layer(compare PUBLIC ulpine_judge)
