# cmake -DINPUTS=<files> -DOUTPUT=<file> -P: joins text files into one C++ string literal.

set(text "")
foreach(input IN LISTS INPUTS)
  file(READ ${input} part)
  string(APPEND text "${part}\n")
endforeach()
file(WRITE ${OUTPUT} "R\"embedded(${text})embedded\"\n")
