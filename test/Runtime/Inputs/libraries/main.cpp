// Uses one of the compiler's installed libraries.

#include "dnn/Target/Target.h"

#include <cstdio>

int main() {
  dnn::Target target = llvm::cantFail(dnn::Target::parse("gfx1100"));
  std::printf("gfx1100 has waves of %d\n", target.waveSize);
}
