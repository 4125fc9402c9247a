add_subdirectory(Tuning)
add_subdirectory(Reference)
add_subdirectory(Support)
add_subdirectory(Runtime)
