// Lists, compiles, runs and tunes problems.

#include "dnn/Driver/Command.h"

int main(int argc, char **argv) {
  using namespace dnn::driver;
  const std::unique_ptr<Command> commands[] = {
      createListCommand(),
      createCompileCommand(),
      createRunCommand(),
      createCacheCommand(),
  };
  return runTool(argc, argv, commands);
}
