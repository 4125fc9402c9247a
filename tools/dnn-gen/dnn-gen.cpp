// Lists, compiles, runs and tunes problems.

#include "dnn/Driver/Command.h"
#include "dnn/Driver/TuningCommands.h"

int main(int argc, char **argv) {
  using namespace dnn::driver;
  const std::unique_ptr<Command> commands[] = {
      createListCommand(), createCompileCommand(), createRunCommand(),
      createTuneCommand(), createDbCommand(),      createCacheCommand(),
  };
  return runTool(argc, argv, commands);
}
