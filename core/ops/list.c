/* A new op takes a line here. */
#include "ops/op.h"

/* clang-format off */
#define OPS(X) \
  X (input) X (constant) X (output) X (argument) X (block) \
  X (matmul) X (matmul_fp8) X (moe_grouped_matmul) X (moe_routing) \
  X (softmax) X (log_softmax) X (rope) X (sdpa) X (sdpa_fp8) \
  X (conv) X (conv_transpose) X (resample) \
  X (layer_norm) X (rms_norm) X (batch_norm) X (group_norm) \
  X (sdpa_backward) X (conv_backward_weights) X (resample_backward) X (layer_norm_backward) \
  X (rms_norm_backward) X (batch_norm_backward) X (activation_backward) \
  X (reduce) X (cumsum) X (sort) X (top_k) X (cross_entropy) \
  X (slice) X (reshape) X (transpose) X (expand_view) X (concat) X (pad) \
  X (gather) X (gather_elements) X (scatter) X (scatter_elements) \
  X (cast) X (bitcast) X (quantize) X (dequantize) X (index) X (identity) \
  X (relu) X (gelu) X (gelu_tanh) X (silu) X (sigmoid) X (tanh) X (elu) X (softplus) X (dropout) \
  X (add) X (sub) X (mul) X (div) X (pow) X (mod) X (floor_div) X (max) X (min) X (clamp) \
  X (add_square) X (abs) X (neg) X (sign) X (ceil) X (floor) X (round) X (reciprocal) \
  X (exp) X (log) X (sqrt) X (rsqrt) X (sin) X (cos) X (tan) X (atan2) X (erf) \
  X (select) X (eq) X (ne) X (lt) X (le) X (gt) X (ge) X (and) X (or) X (not) \
  X (is_nan) X (bit_and) X (bit_or) X (bit_xor) X (shift_left) X (shift_right) \
  X (grad) \
  X (detach)
/* clang-format on */

#define DECLARE(name) extern const FbOp fb_op_##name;
OPS (DECLARE)

#define LIST(name) &fb_op_##name,
const FbOp *const fb_ops[] = { OPS (LIST) NULL };

const char *const fb_op_categories[] = {
  "Inputs and outputs", "Matmul",         "Attention",   "Convolution",
  "Norms and sums",     "Shape and type", "Activations", "Arithmetic",
  "Functions",          "Logic",          "Gradients",   NULL,
};
