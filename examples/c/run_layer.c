/* Opens a bundle at run time, and launches its entry "layer" on ones.
 *
 *   dnn-gen compile ../layer.mlir --target gfx942,sm_90 -o layer.dnnb
 *   cc run_layer.c $(pkg-config --cflags --libs dnn) -o run_layer
 *   ./run_layer layer.dnnb
 */

#include <dnnrt/dnnrt.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 2, OPERANDS = 4, FLOATS = 1 << 15 };

static void check(dnn_status_t status) {
  if (status != DNN_OK) {
    fprintf(stderr, "error: %s\n", dnn_error_message());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: run_layer BUNDLE\n");
    return 2;
  }
  dnn_device_t *device;
  dnn_bundle_t *bundle;
  dnn_entry_t *entry;
  check(dnn_device_get(DNN_BACKEND_ANY, DNN_CURRENT_DEVICE, &device));
  check(dnn_bundle_open_file(argv[1], &bundle));
  check(dnn_bundle_find_entry(bundle, device, "layer", &entry));
  printf("device: %s\n", dnn_device_name(device));

  static float host[FLOATS];
  for (int i = 0; i < FLOATS; ++i)
    host[i] = 1;

  /* A framework would pass its own buffers and stream. */
  void *operands[OPERANDS], *workspace;
  for (int i = 0; i < OPERANDS; ++i) {
    const dnn_operand_t *operand = dnn_entry_operand(entry, i);
    if (!operand || operand->bytes > sizeof host) {
      fprintf(stderr, "error: the bundle is not that of layer.mlir\n");
      return 1;
    }
    printf("%s: %zu bytes\n", operand->name, operand->bytes);
    check(dnn_device_allocate(device, operand->bytes, &operands[i]));
    check(dnn_device_upload(device, operands[i], host, operand->bytes));
  }
  size_t workspace_bytes;
  check(dnn_entry_workspace_size(entry, device, BATCH, &workspace_bytes));
  check(dnn_device_allocate(device, workspace_bytes, &workspace));

  check(dnn_entry_launch(entry, device, NULL, BATCH, operands, OPERANDS,
                         workspace, workspace_bytes));
  check(dnn_device_synchronize(device));

  /* A corner sees 4 taps of 16 channels, and an inner pixel 9. */
  const dnn_operand_t *y = dnn_entry_operand(entry, 3);
  check(dnn_device_download(device, host, operands[3], y->bytes));
  printf("corner: %g, inner pixel: %g\n", host[0],
         host[y->strides[0] + y->strides[2] + y->strides[3]]);

  for (int i = 0; i < OPERANDS; ++i)
    dnn_device_free(device, operands[i]);
  dnn_device_free(device, workspace);
  dnn_bundle_close(bundle);
  return 0;
}
