ulpine_layer(mutate PUBLIC ulpine_judge)
