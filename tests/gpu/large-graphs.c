#include "graphs.h"

/* clang-format off */
#define OFFSETS(n, step) INPUT_WITH ("o", "i32", n, "'fill':{'kind':'range','step':" step "}")

const FbGraphCase fb_large_graphs[] = {
  { "wide-result", INPUT ("x", "bf16", "65536,256") INPUT ("w", "bf16", "256,32768") INPUT ("b", "bf16", "32768")
    BINARY ("p", "matmul", "x", "w") BINARY ("s", "add", "p", "b") UNARY ("y", "gelu", "s") },
  { "wide-weight", INPUT ("x", "bf16", "16,32768") INPUT ("w", "bf16", "32768,65536") BINARY ("y", "matmul", "x", "w") },
  { "fp8-with-amax", INPUT ("a", "f8e4m3", "65536,256") INPUT_WITH ("b", "f8e4m3", "256,65536", COL_MAJOR)
    SCALAR ("one", "1") NODE ("p", "matmul_fp8", "'a':'a','b':'b','descale_a':'one','descale_b':'one','scale_c':'one'", "")
    OUTPUT ("c", "p") OUTPUT ("amax", "p:amax_c") },
  { "experts", INPUT ("t", "bf16", "262144,256") INPUT_WITH ("w", "bf16", "8,256,8192", COL_MAJOR) OFFSETS ("8", "32768")
    NODE ("p", "moe_grouped_matmul", "'token':'t','weight':'w','first_token_offset':'o'", "") UNARY ("y", "silu", "p") },
  { "softmax", INPUT ("x", "bf16", "262144,4096") UNARY ("t", "tanh", "x") UNARY ("y", "softmax", "t") },
  { "mean-square", INPUT ("a", "bf16", "32768,32768") INPUT ("b", "bf16", "32768,32768") BINARY ("d", "sub", "a", "b")
    BINARY ("s", "mul", "d", "d") NODE ("y", "reduce", "'x':'s'", "'mode':'mean','axes':[0,1]") },
  { "convolution", INPUT_WITH ("x", "f16", "64,64,512,512", CHANNELS_LAST) INPUT_WITH ("w", "f16", "64,64,1,1", CHANNELS_LAST)
    NODE ("c", "conv", "'x':'x','w':'w'", "") UNARY ("y", "relu", "c") },
  { "attention", INPUT ("q", "bf16", "448,32,512,128") INPUT ("k", "bf16", "448,4,512,128") INPUT ("v", "bf16", "448,4,512,128")
    NODE ("y", "sdpa", "'q':'q','k':'k','v':'v'", "'causal':true") },
  { "rotary", INPUT ("x", "bf16", "8,32768,4096") INPUT ("c", "bf16", "32768,64") INPUT ("s", "bf16", "32768,64")
    NODE ("h", "reshape", "'x':'x'", "'shape':[8,32768,32,128]") NODE ("t", "transpose", "'x':'h'", "'perm':[0,2,1,3]")
    NODE ("a", "slice", "'x':'t'", "'slices':[null,null,null,[0,64]]") NODE ("b", "slice", "'x':'t'", "'slices':[null,null,null,[64,128]]")
    BINARY ("ac", "mul", "a", "c") BINARY ("bs", "mul", "b", "s") BINARY ("l", "sub", "ac", "bs")
    BINARY ("bc", "mul", "b", "c") BINARY ("as", "mul", "a", "s") BINARY ("r", "add", "bc", "as")
    NODE ("y", "concat", "'x0':'l','x1':'r'", "'axis':3") },
  { "gate", INPUT ("x", "bf16", "4,32768,256") INPUT ("w", "bf16", "256,32768") BINARY ("p", "matmul", "x", "w")
    NODE ("a", "slice", "'x':'p'", "'slices':[null,null,[0,16384]]") NODE ("b", "slice", "'x':'p'", "'slices':[null,null,[16384,32768]]")
    UNARY ("g", "silu", "a") BINARY ("y", "mul", "g", "b") },
  { "residual-norm", INPUT ("x", "bf16", "4,32768,4096") INPUT ("r", "bf16", "4,32768,4096") INPUT ("g", "bf16", "4096")
    BINARY ("s", "add", "x", "r") NODE ("n", "rms_norm", "'x':'s','scale':'g'", "")
    NODE ("h", "reshape", "'x':'n'", "'shape':[4,32768,32,128]") NODE ("t", "transpose", "'x':'h'", "'perm':[0,2,1,3]")
    UNARY ("z", "tanh", "t") OUTPUT ("sum", "s") OUTPUT ("y", "z") },
  { "cache-step", INPUT ("c", "bf16", "32,8,32768,128") INPUT ("n", "bf16", "32,8,1,128")
    INPUT_WITH ("i", "i32", "1", "'fill':{'kind':'values','values':[77]}")
    NODE ("y", "scatter", "'x':'c','indices':'i','updates':'n'", "'axis':2") },
  { NULL },
};
/* clang-format on */
