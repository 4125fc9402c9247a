// Turns a command's INPUT arguments into the distinct entries to compile.

#ifndef DNN_DRIVER_INPUTS_H
#define DNN_DRIVER_INPUTS_H

#include "dnn/Driver/Command.h"
#include "dnn/Import/DriverLine.h"

namespace dnn::driver {

/// One entry to compile: a problem in one direction, or an .mlir function.
struct Job {
  std::string name;    ///< The entry's name.
  std::string problem; ///< Canonical text, which is valid INPUT.
  miopen::Direction direction = miopen::Direction::Forward;
  std::string place; ///< "file:line" of its first appearance.
  int64_t count = 1; ///< How often the input holds it.
  /// For a function of an .mlir file, a module that holds it alone. Else empty,
  /// and miopen::parseProblem(problem) gives the problem.
  std::string source;
  std::optional<double> findDbTimeMs; ///< The best time in its find-db record.

  /// A few words for a table.
  std::string getSummary() const;
};

/// A part of the input that gave no job.
struct Refusal {
  std::string place, text, message;

  std::string describe() const {
    return place.empty() ? message : place + ": " + message;
  }
};

struct Inputs {
  std::vector<Job> jobs; ///< In order of first appearance.
  /// Already reported. A command goes on, and then exits with Failure.
  std::vector<Refusal> refusals;
};

struct InputOptions {
  std::vector<miopen::Direction> directions; ///< Empty: all.
  miopen::Overrides overrides;
  /// Leaves the batch of driver lines open; `overrides.batch` is then only the
  /// batch to run with.
  std::optional<int64_t> maxBatch;

  /// Adds --direction, --batch, --max-batch, --type and --layout.
  void addFlags(FlagSet &flags);
};

/// Reads the files that `arguments` names, then its driver line. Reports all
/// that is wrong, and gives Usage if there is no INPUT, Failure if something
/// was refused or no job is left, and else Success.
ExitStatus loadInputs(const Arguments &arguments, const InputOptions &options,
                      Inputs &inputs);

} // namespace dnn::driver

#endif // DNN_DRIVER_INPUTS_H
