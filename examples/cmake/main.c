/* Calls kernels that are linked into the program, by their typed functions. */

#include "net.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 3, PIXELS = 8 * 8, CHANNELS = 16, FILTERS = 32, TAPS = 3 * 3 };

static dnn_device_t *device;

static void check(dnn_status_t status) {
  if (status != DNN_OK) {
    fprintf(stderr, "error: %s\n", dnn_error_message());
    exit(1);
  }
}

/* Device memory with `count` floats of one value. */
static float *make_tensor(size_t count, float value) {
  static float host[BATCH * PIXELS * FILTERS];
  void *tensor;
  for (size_t i = 0; i < count; ++i)
    host[i] = value;
  check(dnn_device_allocate(device, count * sizeof(float), &tensor));
  check(dnn_device_upload(device, tensor, host, count * sizeof(float)));
  return tensor;
}

int main(void) {
  check(dnn_device_get(DNN_BACKEND_ANY, DNN_CURRENT_DEVICE, &device));
  float *x = make_tensor(BATCH * PIXELS * CHANNELS, 1);
  float *w = make_tensor(FILTERS * TAPS * CHANNELS, 0.5f);
  float *bias = make_tensor(FILTERS, -40);
  float *y = make_tensor(BATCH * PIXELS * FILTERS, -1);
  size_t bytes;
  void *workspace;
  check(net_layer_workspace_size(device, BATCH, &bytes));
  check(dnn_device_allocate(device, bytes, &workspace));

  check(net_layer(device, NULL, BATCH, x, w, bias, y, workspace, bytes));

  /* The last image's first pixels: 4, 6 and 9 taps of 8 each, less 40. */
  float image[PIXELS][FILTERS];
  check(dnn_device_download(device, image, y + (BATCH - 1) * PIXELS * FILTERS,
                            sizeof image));
  printf("%s: corner %g, edge %g, inner pixel %g\n", dnn_device_target(device),
         image[0][0], image[1][0], image[9][0]);
  return 0;
}
