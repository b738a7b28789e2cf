ulpine_layer(ir PUBLIC ulpine_tensor TESTS_USE ulpine_inputs)
