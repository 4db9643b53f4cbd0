#include "fusions.h"

#include "nodes.h"

#define X(dtype, shape) INPUT ("x", dtype, shape)
#define ON(id, op, x, attrs) NODE (id, op, "'x':'" x "'", attrs)
#define SLICE(id, x, slices) ON (id, "slice", x, "'slices':[" slices "]")
#define RESHAPE(id, x, shape) ON (id, "reshape", x, "'shape':[" shape "]")
#define PERMUTE(id, x, perm) ON (id, "transpose", x, "'perm':[" perm "]")
#define REDUCE(id, x, mode, axes) ON (id, "reduce", x, "'mode':'" mode "','axes':[" axes "]")
#define CONCAT(id, a, b, axis) NODE (id, "concat", "'x0':'" a "','x1':'" b "'", "'axis':" axis)
#define PACKED(x) ON ("out", "output", x, "'layout':'row_major'")
#define WEIGHT(id, dtype, shape) INPUT_WITH (id, dtype, shape, "'weight':true")
#define POOL(mode)                                                                                 \
  ON ("y", "resample", "x",                                                                        \
      "'mode':'" mode "','window':3,'stride':2,'pre_padding':1,'post_padding':1")
#define DEPTHWISE(attrs) NODE ("c", "conv", "'x':'x','w':'w'", attrs)
/* Of [2, heads, 5, 32]. */
#define ROPE(x)                                                                                    \
  SLICE (x "1", x, "null,null,null,[0,16]")                                                        \
  SLICE (x "2", x, "null,null,null,[16,32]")                                                       \
  UNARY (x "n", "neg", x "2")                                                                      \
  CONCAT (x "t", x "n", x "1", "3")                                                                \
  BINARY (x "c", "mul", x, "cos")                                                                  \
  BINARY (x "s", "mul", x "t", "sin") BINARY (x "y", "add", x "c", x "s") OUTPUT (x "o", x "y")
#define ANGLES INPUT ("cos", "bf16", "5,32") INPUT ("sin", "bf16", "5,32")
#define HALF_ANGLES INPUT ("cos", "f32", "5,16") INPUT ("sin", "f32", "5,16")
#define HEADS(id, range, heads)                                                                    \
  SLICE (id "0", "x", "null,null," range)                                                          \
  RESHAPE (id "h", id "0", "2,5," heads ",32")                                                     \
  UNARY (id "r", "rms_norm", id "h") PERMUTE (id, id "r", "0,2,1,3")
#define PROJECTION(id, n)                                                                          \
  WEIGHT (id "w", "f32", n ",32")                                                                  \
  UNARY (id "t", "transpose", id "w")                                                              \
  WEIGHT (id "b", "f32", n)                                                                        \
  BINARY (id "p", "matmul", "x", id "t")                                                           \
  BINARY (id, "add", id "p", id "b") RESHAPE (id "h", id, "2,5,-1,8") OUTPUT (id "o", id "h")
#define GATE(g, u) UNARY ("act", "silu", g) BINARY ("y", "mul", "act", u)
/* The results are y and its gradient by x. */
#define STEP(dtype, shape)                                                                         \
  INPUT ("dy", dtype, shape)                                                                       \
  NODE ("g", "grad", "'y':'y','x':'x','dy':'dy'", "") OUTPUT ("out", "y") OUTPUT ("dx", "g")

/* clang-format off */
const FbFusionCase fb_fusion_cases[] = {
  { "odd-broadcast", X ("bf16", "16,64,7,7") INPUT ("s", "bf16", "64,1,1") BINARY ("y", "mul", "x", "s"), 1 },
  { "odd-count", X ("f16", "181,187") INPUT ("s", "f32", "187") BINARY ("y", "add", "x", "s"), 1 },
  { "misaligned-slice", X ("bf16", "40,136") SLICE ("s", "x", "null,[3,131,2]") UNARY ("y", "exp", "s"), 1 },
  { "through-views", X ("f32", "6,20,24") UNARY ("a", "tanh", "x") PERMUTE ("t", "a", "1,0,2") RESHAPE ("r", "t", "20,144")
    SLICE ("s", "r", "[2,18],[8,136]") UNARY ("y", "neg", "s"), 1 },
  { "plus-transpose", X ("bf16", "136,136") UNARY ("t", "transpose", "x") BINARY ("y", "add", "x", "t"), 1 },
  { "merged-transpose", X ("bf16", "2,3,24,40") INPUT ("b", "bf16", "24,1") INPUT ("z", "bf16", "6,960") INPUT ("c", "f32", "6,1") BINARY ("s", "sub", "x", "b")
    PERMUTE ("t", "s", "1,0,3,2") RESHAPE ("r", "t", "6,960") BINARY ("m", "mul", "r", "z") BINARY ("y", "max", "m", "c"), 1 },
  { "odd-merged-transpose", X ("f32", "3,37,21") INPUT ("z", "f32", "777") UNARY ("t", "transpose", "x") RESHAPE ("r", "t", "3,777") BINARY ("y", "add", "r", "z"), 1 },
  { "odd-transpose", X ("f32", "67,301") UNARY ("t", "transpose", "x") PACKED ("t"), 1 },
  { "few-channels", X ("f16", "2,3,20,24") ON ("out", "output", "x", CHANNELS_LAST), 1 },
  { "rope", X ("bf16", "2,3,5,32") ANGLES ROPE ("x"), 1 },
  { "normed-rope-of-siblings", X ("bf16", "2,5,192") ANGLES HEADS ("q", "[0,128]", "4") HEADS ("k", "[128,192]", "2") ROPE ("q") ROPE ("k"), 1 },
  { "projections", X ("f32", "2,5,32") PROJECTION ("q", "64") PROJECTION ("k", "16") PROJECTION ("v", "16"), 2 },
  { "many-parts", X ("f32", "9,10") INPUT ("z", "f32", "9,3") UNARY ("e", "exp", "z")
    NODE ("y", "concat", "'x0':'x','x1':'e','x2':'z','x3':'x','x4':'z','x5':'x'", "'axis':1"), 1 },
  { "gather-then-norm", X ("f16", "50,96") INPUT_WITH ("i", "i32", "4,7", "'fill':{'kind':'uniform','low':-50,'high':50}")
    NODE ("g", "gather", "'x':'x','indices':'i'", "'axis':0") UNARY ("y", "layer_norm", "g"), 1 },
  { "computed-indices", X ("f32", "50,8") INPUT_WITH ("i", "i32", "9", "'fill':{'kind':'uniform','high':25}") BINARY ("j", "add", "i", "i")
    NODE ("y", "gather", "'x':'x','indices':'j'", "'axis':0"), 2 },
  { "rows-and-scales", X ("bf16", "33,200") REDUCE ("m", "x", "amax", "1") BINARY ("y", "div", "x", "m") OUTPUT ("a", "y") OUTPUT ("b", "m"), 1 },
  { "sibling-sums", X ("f32", "33,200") REDUCE ("m", "x", "max", "1") REDUCE ("s", "x", "norm2", "1") OUTPUT ("a", "m") OUTPUT ("b", "s"), 1 },
  { "norm-of-groups", X ("f32", "2,12,6,6") RESHAPE ("g", "x", "2,3,144") UNARY ("n", "layer_norm", "g") RESHAPE ("r", "n", "2,12,6,6")
    INPUT ("s", "f32", "12,1,1") BINARY ("y", "mul", "r", "s"), 1 },
  { "slice-of-rows", X ("f32", "8,40") UNARY ("p", "softmax", "x") SLICE ("s", "p", "null,[0,20]") UNARY ("y", "log", "s"), 2 },
  { "long-rows", X ("bf16", "2,40008") UNARY ("y", "softmax", "x"), 1 },
  { "long-rows-with-sinks", X ("f32", "2,36000") INPUT ("s", "f32", "2,1") NODE ("y", "softmax", "'x':'x','sink':'s'", "") OUTPUT ("a", "y") OUTPUT ("b", "y:stats"), 1 },
  { "long-layer-norm", X ("f32", "1,40000") UNARY ("y", "layer_norm", "x"), 1 },
  { "long-odd-sum", X ("f32", "1,70001") REDUCE ("y", "x", "norm1", "1"), 1 },
  { "column-sums", X ("bf16", "3000,24") REDUCE ("y", "x", "norm1", "0"), 1 },
  { "column-softmax", X ("f32", "2,700,12") ON ("y", "softmax", "x", "'axis':1"), 1 },
  { "short-columns", X ("f16", "30,4,64") REDUCE ("y", "x", "mean", "1"), 1 },
  { "pool-row-major", X ("bf16", "2,8,16,16") POOL ("max") PACKED ("y"), 1 },
  { "pool-across-layouts", X ("f32", "2,8,15,16") POOL ("avg_exclude_padding"), 1 },
  { "pool-with-index", INPUT_WITH ("x", "f16", "2,16,9,9", CHANNELS_LAST) POOL ("max") OUTPUT ("a", "y") OUTPUT ("b", "y:index"), 1 },
  { "pool-whole-planes", X ("f32", "2,8,7,7") ON ("y", "resample", "x", "'mode':'avg_include_padding','window':7"), 1 },
  { "resize-by-2", X ("bf16", "2,3,8,16") ON ("y", "resample", "x", "'mode':'bilinear','scale':2") PACKED ("y"), 1 },
  { "resize-by-a-fraction", INPUT_WITH ("x", "f32", "2,8,6,10", CHANNELS_LAST) ON ("y", "resample", "x", "'mode':'bilinear','scale':'3/2'"), 1 },
  { "depthwise", INPUT_WITH ("x", "bf16", "2,16,8,8", CHANNELS_LAST) WEIGHT ("w", "bf16", "16,1,7,7") DEPTHWISE ("'padding':3") UNARY ("y", "relu", "c"), 1 },
  { "depthwise-row-major", X ("f32", "2,4,12,16") INPUT ("w", "f32", "8,1,3,3") DEPTHWISE ("'padding':2,'dilation':2,'stride':2"), 1 },
  { "rope-op", X ("bf16", "2,3,5,32") HALF_ANGLES NODE ("y", "rope", "'x':'x','cos':'cos','sin':'sin'", ""), 1 },
  { "rope-op-interleaved", X ("bf16", "2,5,3,32") PERMUTE ("t", "x", "0,2,1,3") HALF_ANGLES
    NODE ("y", "rope", "'x':'t','cos':'cos','sin':'sin'", "'interleaved':true"), 1 },
  { "expanded-heads", X ("f16", "2,1,5,32") UNARY ("e", "tanh", "x") ON ("r", "expand", "e", "'shape':[2,4,5,32]") RESHAPE ("y", "r", "8,5,32"), 1 },
  { "pad", X ("f32", "2,3,6,10") UNARY ("e", "exp", "x") ON ("p", "pad", "e", "'pads':[[1,2],[3,-1]],'value':2") UNARY ("y", "sqrt", "p"), 1 },
  { "pad-reflect", X ("f32", "2,3,6,10") UNARY ("e", "abs", "x") ON ("y", "pad", "e", "'pads':[[1,2],[3,3]],'mode':'reflect'"), 1 },
  { "log-softmax", X ("bf16", "9,200") UNARY ("y", "log_softmax", "x"), 1 },
  { "argmax", X ("bf16", "9,200") UNARY ("a", "abs", "x") REDUCE ("y", "a", "argmax", "1"), 1 },
  { "group-norm", X ("f32", "2,12,6,6") INPUT ("s", "f32", "12") NODE ("n", "group_norm", "'x':'x','scale':'s'", "'groups':3") UNARY ("y", "silu", "n"), 1 },
  { "group-norm-channels-last", INPUT_WITH ("x", "f32", "2,16,12,12", CHANNELS_LAST) ON ("n", "group_norm", "x", "'groups':4") UNARY ("y", "silu", "n"), 3 },
  { "gather-elements", X ("f32", "9,40") INPUT ("i", "i64", "9,4") NODE ("g", "gather_elements", "'x':'x','indices':'i'", "'axis':1") UNARY ("y", "softmax", "g"), 1 },
  { "cross-entropy", X ("bf16", "9,200") INPUT ("t", "i64", "9") NODE ("y", "cross_entropy", "'logits':'x','targets':'t'", ""), 2 },
  { "quantize", X ("bf16", "9,256") ON ("q", "quantize", "x", "'dtype':'f8e4m3','block':[128]") OUTPUT ("a", "q") OUTPUT ("b", "q:scale"), 1 },
  { "dequantize", X ("f8e4m3", "20,72") INPUT ("s", "f32", "2,5") NODE ("y", "dequantize", "'x':'x','scale':'s'", "'block':[16,16]"), 1 },
  { "quantize-mxfp4", X ("bf16", "9,256") ON ("q", "quantize", "x", "'dtype':'f4e2m1','block':[32],'scale_dtype':'f8e8m0'") OUTPUT ("a", "q") OUTPUT ("b", "q:scale"), 1 },
  { "dequantize-u4", X ("u4", "20,128") INPUT ("s", "f16", "20,4") INPUT ("z", "u4", "20,4") NODE ("y", "dequantize", "'x':'x','scale':'s','zero_point':'z'", "'block':[32]"), 1 },
  { "odd-rows-of-4-bits", X ("i4", "37,65") SLICE ("s", "x", "[1,36,2],[3,null,3]") UNARY ("t", "transpose", "s") ON ("y", "cast", "t", "'dtype':'f4e2m1'"), 1 },
  { "transposed-4-bits", X ("f4e2m1", "66,35") NODE ("y", "output", "'x':'x'", COL_MAJOR), 1 },
  { "gate", X ("bf16", "16,64") WEIGHT ("g", "bf16", "64,32") WEIGHT ("u", "bf16", "64,32") BINARY ("a", "matmul", "x", "g") BINARY ("b", "matmul", "x", "u") GATE ("a", "b"), 1 },
  { "packed-gate", X ("bf16", "2,8,64") WEIGHT ("w", "bf16", "64,64") WEIGHT ("bias", "bf16", "64") BINARY ("m", "matmul", "x", "w") BINARY ("s", "add", "m", "bias")
    SLICE ("a", "s", "null,null,[0,64,2]") SLICE ("b", "s", "null,null,[1,64,2]") GATE ("a", "b"), 1 },
  { "narrow-weight", X ("bf16", "2,8,64") WEIGHT ("w", "i8", "32,64") WEIGHT ("s", "bf16", "32,1") BINARY ("d", "mul", "w", "s") UNARY ("t", "transpose", "d") BINARY ("y", "matmul", "x", "t"), 1 },
  { "epilogue-behind-reshape", X ("f16", "16,64") INPUT ("w", "f16", "64,32") INPUT ("z", "f16", "2,8,32") BINARY ("m", "matmul", "x", "w") RESHAPE ("r", "m", "2,8,32") BINARY ("y", "add", "r", "z"), 1 },
  { "epilogue-behind-transpose", X ("f16", "2,8,64") INPUT ("w", "f16", "64,32") INPUT ("z", "f16", "32,1") BINARY ("m", "matmul", "x", "w") PERMUTE ("t", "m", "0,2,1") BINARY ("y", "add", "t", "z"), 1 },
  { "attention-for-its-reader", X ("bf16", "2,4,16,32") INPUT ("w", "bf16", "128,16") NODE ("a", "sdpa", "'q':'x','k':'x','v':'x'", "") PERMUTE ("t", "a", "0,2,1,3")
    RESHAPE ("r", "t", "2,16,128") BINARY ("y", "matmul", "r", "w"), 2 },
  { "layer-norm-backward", INPUT ("x", "bf16", "24,96") INPUT ("dy", "bf16", "24,96") INPUT ("s", "bf16", "96") NODE ("y", "layer_norm", "'x':'x','scale':'s'", "")
    NODE ("dx", "grad", "'y':'y','x':'x','dy':'dy'", "") NODE ("ds", "grad", "'y':'y','x':'s','dy':'dy'", ""), 2 },
  { "batch-norm-training", INPUT_WITH ("x", "f16", "4,16,5,5", CHANNELS_LAST) INPUT ("s", "f32", "16") NODE ("y", "batch_norm", "'x':'x','scale':'s'", "'training':true")
    OUTPUT ("out", "y") OUTPUT ("var", "y:var"), 1 },
  { "max-pool-backward", INPUT_WITH ("x", "f32", "2,8,9,9", CHANNELS_LAST) INPUT_WITH ("dy", "f32", "2,8,5,5", CHANNELS_LAST)
    INPUT_WITH ("i", "i8", "2,8,5,5", CHANNELS_LAST ",'fill':{'kind':'uniform','high':9}")
    NODE ("dx", "resample_backward", "'x':'x','dy':'dy','index':'i'", "'mode':'max','window':3,'stride':2,'padding':1"), 2 },
  { "gate-backward", X ("bf16", "9,128") SLICE ("a", "x", "null,[0,64]") SLICE ("b", "x", "null,[64,128]") GATE ("a", "b") STEP ("bf16", "9,64"), 2 },
  { "rope-backward", X ("bf16", "2,3,5,32") HALF_ANGLES NODE ("y", "rope", "'x':'x','cos':'cos','sin':'sin'", "") STEP ("bf16", "2,3,5,32"), 2 },
  { "softmax-backward", X ("f32", "9,200") UNARY ("y", "softmax", "x") STEP ("f32", "9,200"), 2 },
  { "cross-entropy-backward", X ("bf16", "9,200") INPUT ("t", "i64", "9") NODE ("y", "cross_entropy", "'logits':'x','targets':'t'", "") STEP ("f32", "1"), 3 },
  { "strided-slice-backward", X ("f32", "9,40") SLICE ("s", "x", "[1,8],[3,38,3]") UNARY ("y", "tanh", "s") STEP ("f32", "7,12"), 2 },
  { "maximum-backward", X ("bf16", "9,200") UNARY ("a", "abs", "x") REDUCE ("y", "a", "max", "1") STEP ("bf16", "9,1"), 2 },
  { "slope-in-epilogue", X ("bf16", "16,64") WEIGHT ("w", "bf16", "64,32") UNARY ("h", "gelu", "x") BINARY ("y", "matmul", "h", "w") STEP ("bf16", "16,32"), 3 },
  { "straight-through", X ("bf16", "9,256") ON ("q", "quantize", "x", "'dtype':'f8e4m3','block':[128]")
    NODE ("y", "dequantize", "'x':'q','scale':'q:scale'", "'block':[128]") STEP ("bf16", "9,256"), 2 },
  { 0 },
};
/* clang-format on */
