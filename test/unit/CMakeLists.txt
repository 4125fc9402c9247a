add_subdirectory(Tuning)
