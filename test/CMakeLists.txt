find_package(GTest REQUIRED)
find_program(DNN_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${DNN_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(support/mockhip)
add_subdirectory(support/ptxsim)
add_subdirectory(fuzz)
add_subdirectory(unit)
add_subdirectory(property)
