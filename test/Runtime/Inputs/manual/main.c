/* Declares what the C fragment of docs/bundles.md takes as given. */

#include "net.h"

#include <stdio.h>

enum { FLOATS = 1 << 14 };
static float host[FLOATS];

/* Device memory that holds ones. */
static float *make_tensor(void) {
  dnn_device_t *device;
  void *tensor = NULL;
  for (int i = 0; i < FLOATS; ++i)
    host[i] = 1;
  if (dnn_device_get(DNN_BACKEND_ANY, DNN_CURRENT_DEVICE, &device) ||
      dnn_device_allocate(device, sizeof host, &tensor) ||
      dnn_device_upload(device, tensor, host, sizeof host))
    return NULL;
  return tensor;
}

int main(void) {
  float *x = make_tensor(), *w = make_tensor(), *bias = make_tensor();
  float *y = make_tensor();
  void *stream = NULL, *workspace = make_tensor();
  int64_t batch = 2;
#include "fragment.inc"
  if (dnn_device_download(device, host, y, sizeof host))
    return 1;
  printf("corner %g\n", host[0]);
  return 0;
}
