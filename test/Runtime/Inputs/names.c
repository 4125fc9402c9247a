/* Uses the functions that are generated for names.mlir. */

#include "names.h"

int main(void) {
  dnn_device_t *device;
  size_t bytes;
  return dnn_device_get(DNN_BACKEND_HIP, 0, &device) ||
         names_a_b__________workspace_size(device, &bytes) ||
         names_find_entry__workspace_size(device, &bytes);
}
