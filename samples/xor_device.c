// Learns exclusive or with nothing but C, as a device would on its own.
//
//   irc build samples/xor.mlir -o xor --name xor --seed 0 --train --entry predict --input 4x2xf32
//   cc -O2 -I xor samples/xor_device.c xor/xor.c -lm -o xor_device

#include <stdio.h>

#include "xor.h"

static _Alignas(64) char workspace[xor_WORKSPACE_BYTES];
static xor_state state;

int main(void) {
  // The file's batch has ten rows.
  const float bits[10][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 0},
                             {0, 1}, {1, 0}, {1, 1}, {0, 0}, {0, 1}};
  const float wanted[10] = {0, 1, 1, 0, 0, 1, 1, 0, 0, 1};
  const float rate = xor_LEARNING_RATE;
  float loss, answers[4];

  xor_init(&state);
  for (int step = 0; step < 2500; step++)
    if (xor_train_step(&state, workspace, (const float *)bits, wanted, &rate, &loss)) return 1;

  if (xor_predict(&state, workspace, (const float *)bits, answers)) return 1;
  for (int row = 0; row < 4; row++)
    printf("%.0f xor %.0f = %.2f\n", bits[row][0], bits[row][1], answers[row]);
  return 0;
}
