// The commands `dnn-gen tune` and `dnn-gen db`.

#ifndef DNN_DRIVER_TUNINGCOMMANDS_H
#define DNN_DRIVER_TUNINGCOMMANDS_H

#include "dnn/Driver/Command.h"

namespace dnn::driver {

std::unique_ptr<Command> createTuneCommand();
std::unique_ptr<Command> createDbCommand();

} // namespace dnn::driver

#endif // DNN_DRIVER_TUNINGCOMMANDS_H
