# In the toolchain it comes with Python.
find_package(SQLite3 REQUIRED)

ulpine_layer(campaign ONE_UNIT PUBLIC ulpine_reduce ulpine_generate ulpine_mutate ulpine_converters
             ulpine_program_search
             PRIVATE SQLite3::SQLite3)
