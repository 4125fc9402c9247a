add_subdirectory(Tuning)
add_subdirectory(Reference)
