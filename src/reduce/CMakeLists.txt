ulpine_layer(reduce PUBLIC ulpine_bisect ulpine_mutate)
