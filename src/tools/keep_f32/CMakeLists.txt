ulpine_layer(keep_f32 PUBLIC ulpine_precision)
