ulpine_layer(precision ONE_UNIT PUBLIC ulpine_judge)
# Lets the loop that every result passes through use vectors.
ulpine_compile_with("-fopenmp-simd;-fno-trapping-math" errors.cpp)
