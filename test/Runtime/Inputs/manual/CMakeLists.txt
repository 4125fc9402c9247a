cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES C)

add_executable(app main.c)
include(fragment.cmake) # From docs/bundles.md.
