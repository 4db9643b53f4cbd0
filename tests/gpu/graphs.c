#include "graphs.h"

#include "worker/devices/device.h"

#define POOL(id, x, attrs) NODE (id, "resample", "'x':'" x "'", attrs)
#define REDUCE(id, x, mode, axes)                                                                  \
  NODE (id, "reduce", "'x':'" x "'", "'mode':'" mode "','axes':[" axes "]")
#define RANGE(step) "'fill':{'kind':'range','step':'" step "'}"
#define VALUES(list) "'fill':{'kind':'values','values':[" list "]}"
#define MOE_INPUTS(layout)                                                                         \
  INPUT ("t", "bf16", "1,300,72")                                                                  \
  INPUT_WITH ("w", "bf16", "4,72,136", layout)                                                     \
  INPUT_WITH ("o", "i32", "4,1,1", VALUES ("0,101,101,290"))
#define MOE(more, attrs)                                                                           \
  NODE ("moe", "moe_grouped_matmul", "'token':'t','weight':'w','first_token_offset':'o'" more,     \
        attrs)
#define BLOCKS(dtype, layout)                                                                      \
  INPUT ("x", "f8e4m3", "256,1024")                                                                \
  INPUT_WITH ("w", "f8e4m3", "1024,512", COL_MAJOR)                                                \
  INPUT_WITH ("s", dtype, "256,8", layout)                                                         \
  INPUT_WITH ("t", dtype, "8,4", layout)                                                           \
  NODE ("a", "dequantize", "'x':'x','scale':'s'", "'block':[1,128]")                               \
  NODE ("b", "dequantize", "'x':'w','scale':'t'", "'block':[128,128]")                             \
  BINARY ("y", "matmul", "a", "b")
#define SCORES                                                                                     \
  INPUT ("q", "bf16", "2,4,256,64")                                                                \
  INPUT ("k", "bf16", "2,4,256,64")                                                                \
  INPUT ("v", "bf16", "2,4,256,64")                                                                \
  UNARY ("kt", "transpose", "k")                                                                   \
  BINARY ("s", "matmul", "q", "kt") SCALAR ("c", "0.125") BINARY ("z", "mul", "s", "c")
#define SAVED(dtype, depth)                                                                        \
  INPUT ("q", dtype, "2,4,200," depth)                                                             \
  INPUT ("k", dtype, "2,2,200," depth)                                                             \
  INPUT ("v", dtype, "2,2,200," depth)                                                             \
  INPUT ("o", dtype, "2,4,200," depth)                                                             \
  INPUT ("do", dtype, "2,4,200," depth)                                                            \
  INPUT_WITH ("lse", "f32", "2,4,200,1", "'fill':{'kind':'uniform','low':5,'high':6}")
#define SAVED_PORTS "'q':'q','k':'k','v':'v','y':'o','dy':'do','stats':'lse'"
#define PAGED(size)                                                                                \
  INPUT ("q", "bf16", "2,8,1,64")                                                                  \
  INPUT ("k", "bf16", "50,2," size ",64")                                                          \
  INPUT ("v", "bf16", "50,2," size ",64")                                                          \
  INPUT_WITH ("t", "i32", "2,20", "'fill':{'kind':'uniform','high':50}")                           \
  INPUT_WITH ("n", "i32", "2", VALUES ("240,133"))                                                 \
  NODE ("y", "sdpa", "'q':'q','k':'k','v':'v','page_table':'t','seq_len_kv':'n'", "")
#define BY_TOKEN(id, heads)                                                                        \
  INPUT (id "0", "bf16", "1,300," heads ",64")                                                     \
  NODE (id, "transpose", "'x':'" id "0'", "'perm':[0,2,1,3]")
#define RAGGED                                                                                     \
  INPUT_WITH ("at", "i32", "4", VALUES ("0,101,102,290"))                                          \
  NODE ("y", "sdpa", "'q':'q','k':'k','v':'v','offsets_q':'at','offsets_kv':'at'", "'causal':true")
#define FP8_ATTENTION(attrs)                                                                       \
  INPUT ("q", "f8e4m3", "1,4,128,64")                                                              \
  INPUT ("k", "f8e4m3", "1,2,128,64")                                                              \
  INPUT ("v", "f8e4m3", "1,2,128,64")                                                              \
  INPUT_WITH ("d", "f32", "1", "'fill':{'kind':'constant','value':0.5}")                           \
  SCALAR ("up", "256.0")                                                                           \
  SCALAR ("down", "0.00390625")                                                                    \
  NODE ("y", "sdpa_fp8",                                                                           \
        "'q':'q','k':'k','v':'v','descale_q':'d','descale_k':'"                                    \
        "d','descale_v':'d','scale_s':'up','descale_s':'down'",                                    \
        "'scale':0.125" attrs)                                                                     \
  OUTPUT ("o", "y")
#define GRADIENTS OUTPUT ("dq", "b:dq") OUTPUT ("dk", "b:dk") OUTPUT ("dv", "b:dv")
#define BY_TWO "'mode':'bilinear','window':2,'stride':'1/2','pre_padding':'1/2','post_padding':1"

/* clang-format off */
const FbGraphCase fb_findings[] = {
  { "pointwise-rank-2", INPUT ("x", "bf16", "512,1024") UNARY ("y", "sigmoid", "x"), "cudnn y" },
  { "pointwise-rank-3", INPUT ("x", "f32", "3,64,128") UNARY ("y", "tanh", "x"), "cudnn y" },
  { "pointwise-rank-4", INPUT ("x", "bf16", "2,8,16,32") UNARY ("y", "sigmoid", "x"), "cudnn y" },
  { "pointwise-rank-5", INPUT ("x", "f16", "2,3,8,16,32") UNARY ("y", "relu", "x"), "cudnn y" },
  { "pointwise-nhwc", INPUT_WITH ("x", "bf16", "2,32,9,9", CHANNELS_LAST) INPUT ("b", "bf16", "32,1,1") BINARY ("y", "add", "x", "b"), "cudnn y" },
  { "pointwise-to-nhwc", INPUT ("x", "bf16", "2,32,8,8") UNARY ("y", "relu", "x") NODE ("out", "output", "'x':'y'", CHANNELS_LAST), NULL },
  { "pointwise-computed-row", INPUT ("x", "bf16", "1024,128") INPUT ("s", "f32", "1024,1") UNARY ("a", "abs", "s") BINARY ("y", "mul", "x", "a"), "kernel a,y" },
  { "pointwise-computed-column", INPUT ("x", "bf16", "1024,128") INPUT ("s", "f32", "128") UNARY ("a", "abs", "s") BINARY ("y", "mul", "x", "a"), "cudnn a,y" },
  { "pointwise-i64", INPUT ("x", "f32", "64,128") INPUT ("n", "i64", "64,128") BINARY ("y", "mul", "x", "n"), "kernel y" },
  { "pointwise-i32", INPUT ("x", "f32", "64,128") INPUT ("n", "i32", "64,128") BINARY ("y", "mul", "x", "n"), "cudnn y" },
  { "merged-transpose", INPUT ("x", "bf16", "4,64,128") INPUT ("z", "bf16", "4,8192") UNARY ("t", "transpose", "x")
    NODE ("r", "reshape", "'x':'t'", "'shape':[4,8192]") BINARY ("y", "atan2", "r", "z"), NULL },
  { "two-matmuls", INPUT ("x", "bf16", "256,256") INPUT ("w", "bf16", "256,512") INPUT ("u", "bf16", "512,256")
    BINARY ("a", "matmul", "x", "w") UNARY ("r", "relu", "a") BINARY ("b", "matmul", "r", "u"), "cudnn a,r; cudnn b" },
  { "matmul-rank-2", INPUT ("x", "bf16", "128,64") INPUT_WITH ("w", "bf16", "64,96", COL_MAJOR) BINARY ("y", "matmul", "x", "w"), "cudnn y" },
  { "matmul-rank-4", INPUT ("x", "f16", "2,3,40,64") INPUT ("w", "f16", "2,3,64,24") BINARY ("y", "matmul", "x", "w"), "cudnn y" },
  { "matmul-odd", INPUT ("x", "bf16", "3,37,51") INPUT ("w", "bf16", "3,51,29") BINARY ("y", "matmul", "x", "w"), "cudnn y" },
  { "matmul-tf32", INPUT ("x", "f32", "128,256") INPUT ("w", "f32", "256,64") BINARY ("y", "matmul", "x", "w"), "cudnn y" },
  { "matmul-epilogue", INPUT ("x", "bf16", "512,256") INPUT_WITH ("w", "bf16", "256,512", COL_MAJOR ",'fill':{'kind':'normal','std':0.02}") INPUT ("b", "bf16", "512")
    BINARY ("mm", "matmul", "x", "w") BINARY ("add", "add", "mm", "b") UNARY ("act", "gelu", "add") UNARY ("p", "softmax", "x"),
    "cudnn mm,add,act; kernel p" },
  { "matmul-sliced", INPUT ("x", "bf16", "64,80") INPUT ("w", "bf16", "64,32") NODE ("s", "slice", "'x':'x'", "'slices':[null,[2,66]]")
    BINARY ("y", "matmul", "s", "w"), "cudnn y" },
  { "fp8", INPUT ("a", "f8e4m3", "256,512") INPUT_WITH ("b", "f8e4m3", "512,256", COL_MAJOR)
    INPUT_WITH ("da", "f32", "1", VALUES ("0.5")) INPUT_WITH ("db", "f32", "1", VALUES ("0.25")) INPUT_WITH ("sc", "f32", "1", VALUES ("3"))
    NODE ("y", "matmul_fp8", "'a':'a','b':'b','descale_a':'da','descale_b':'db','scale_c':'sc'", "") OUTPUT ("c", "y") OUTPUT ("amax", "y:amax_c"),
    "cudnn y" },
  { "fp8-constant-scales", INPUT ("a", "f8e4m3", "256,512") INPUT_WITH ("b", "f8e4m3", "512,256", COL_MAJOR) SCALAR ("d", "0.5") SCALAR ("s", "3.0")
    NODE ("y", "matmul_fp8", "'a':'a','b':'b','descale_a':'d','descale_b':'d','scale_c':'s'", "") OUTPUT ("c", "y") OUTPUT ("amax", "y:amax_c"),
    "cudnn y" },
  { "grouped", MOE_INPUTS (COL_MAJOR) MOE ("", "") UNARY ("act", "silu", "moe"), "cudnn moe,act" },
  { "grouped-addend", MOE_INPUTS (COL_MAJOR) MOE ("", "") INPUT ("c", "f32", "1,300,136") BINARY ("y", "add", "moe", "c"), "cudnn moe; cudnn y" },
  { "grouped-bias", MOE_INPUTS (COL_MAJOR) MOE ("", "") INPUT ("c", "f32", "136") BINARY ("y", "add", "moe", "c"), "cudnn moe; cudnn y" },
  { "grouped-row-scale", MOE_INPUTS (COL_MAJOR) MOE ("", "") INPUT ("c", "f32", "1,300,1") BINARY ("y", "mul", "moe", "c"), "cudnn moe,y" },
  { "grouped-n-contiguous", MOE_INPUTS ("'layout':'row_major'") MOE ("", ""), "kernel moe" },
  { "grouped-gather", MOE_INPUTS (COL_MAJOR) INPUT_WITH ("i", "i32", "1,400,1", "'fill':{'kind':'uniform','high':300}")
    MOE (",'token_index':'i'", "'mode':'gather'"), "kernel moe" },
  { "grouped-scatter", MOE_INPUTS (COL_MAJOR) INPUT_WITH ("i", "i32", "1,300,1", "'fill':{'kind':'range','start':299,'step':-1}")
    INPUT_WITH ("ks", "i32", "1,300,1", RANGE ("0")) MOE (",'token_index':'i','token_ks':'ks'", "'mode':'scatter'"), "kernel moe" },
  { "softmax", INPUT ("x", "bf16", "2,4,64,128") UNARY ("y", "softmax", "x"), "kernel y" },
  { "attention", SCORES UNARY ("p", "softmax", "z") BINARY ("y", "matmul", "p", "v"), "cudnn s,z,p,y" },
  { "attention-causal", SCORES NODE ("i", "index", "'x':'z'", "'axis':2") NODE ("j", "index", "'x':'z'", "'axis':3") BINARY ("m", "ge", "i", "j")
    SCALAR ("low", "'-inf'") NODE ("cut", "select", "'cond':'m','a':'z','b':'low'", "") UNARY ("p", "softmax", "cut") BINARY ("y", "matmul", "p", "v"),
    "cudnn s,z,i,j,m,cut,p,y" },
  { "attention-sink", SCORES INPUT ("sink", "f32", "1,4,1,1") NODE ("p", "softmax", "'x':'z','sink':'sink'", "") BINARY ("y", "matmul", "p", "v")
    OUTPUT ("out", "y") OUTPUT ("lse", "p:stats"), "cudnn s,z,p,y" },
  { "sdpa-grouped-heads", INPUT ("q", "bf16", "2,8,128,64") INPUT ("k", "bf16", "2,2,128,64") INPUT ("v", "bf16", "2,2,128,64")
    NODE ("y", "sdpa", "'q':'q','k':'k','v':'v'", "'causal':true"), "cudnn y" },
  { "sdpa-paged", PAGED ("16"), "kernel y; cudnn y" },
  { "sdpa-odd-pages", PAGED ("12"), "kernel y; kernel y" },
  { "sdpa-ragged", BY_TOKEN ("q", "4") BY_TOKEN ("k", "2") BY_TOKEN ("v", "2") RAGGED, "cudnn y" },
  { "sdpa-ragged-by-head", INPUT ("q", "bf16", "1,4,300,64") INPUT ("k", "bf16", "1,2,300,64") INPUT ("v", "bf16", "1,2,300,64") RAGGED, "kernel y" },
  { "sdpa-fp8", FP8_ATTENTION ("") OUTPUT ("s", "y:amax_s") OUTPUT ("m", "y:amax_o"), "cudnn y" },
  { "sdpa-fp8-without-amaxes", FP8_ATTENTION (",'causal':true"), "cudnn y" },
  /* Hopper has no such engine, so the operands are widened. */
  { "sdpa-fp8-to-bf16", FP8_ATTENTION (",'dtype':'bf16'") OUTPUT ("s", "y:amax_s") OUTPUT ("m", "y:amax_o"),
    "cudnn y; cudnn y; cudnn y; cudnn y; cudnn y; kernel y" },
  { "sdpa-backward", SAVED ("bf16", "64") NODE ("b", "sdpa_backward", SAVED_PORTS, "'causal':true,'window':40") GRADIENTS, "cudnn b" },
  { "sdpa-backward-bias", SAVED ("f16", "128") INPUT ("c", "f16", "1,4,200,200") NODE ("b", "sdpa_backward", SAVED_PORTS ",'bias':'c'", "") GRADIENTS
    OUTPUT ("dc", "b:dbias"), "cudnn b; cudnn b" },
  { "sdpa-backward-mask", SAVED ("bf16", "64") INPUT ("m", "bool", "2,1,200,200") NODE ("b", "sdpa_backward", SAVED_PORTS ",'mask':'m'", "") GRADIENTS,
    "kernel b; cudnn b; cudnn b" },
  { "sdpa-backward-dq", SAVED ("bf16", "64") INPUT_WITH ("n", "i32", "2", VALUES ("200,77"))
    NODE ("b", "sdpa_backward", SAVED_PORTS ",'seq_len_q':'n','seq_len_kv':'n'", ""), "cudnn b" },
  { "sdpa-backward-f32", SAVED ("f32", "64") NODE ("b", "sdpa_backward", SAVED_PORTS, "") GRADIENTS, "kernel b" },
  { "conv-weights", INPUT_WITH ("x", "bf16", "4,32,15,15", CHANNELS_LAST) INPUT_WITH ("dy", "bf16", "4,64,8,8", CHANNELS_LAST)
    NODE ("dw", "conv_backward_weights", "'x':'x','dy':'dy'", "'filter':3,'stride':2,'padding':1"), "cudnn dw" },
  { "layer-norm-step", INPUT ("x", "bf16", "4,64,512") INPUT ("dy", "bf16", "4,64,512") INPUT ("s", "bf16", "512") INPUT ("c", "bf16", "512")
    NODE ("y", "layer_norm", "'x':'x','scale':'s','bias':'c'", "") NODE ("dx", "grad", "'y':'y','x':'x','dy':'dy'", "") OUTPUT ("out", "y") OUTPUT ("back", "dx"), "cudnn y; cudnn y" },
  { "norm-scale-as-bias", INPUT ("x", "bf16", "64,512") INPUT ("s", "bf16", "512") NODE ("y", "layer_norm", "'x':'x','scale':'s','bias':'s'", "")
    NODE ("dx", "grad", "'y':'y','x':'x','dy':'x'", "") OUTPUT ("out", "y") OUTPUT ("back", "dx"), NULL },
  { "blocks-by-row", BLOCKS ("f32", "'layout':'row_major'"), NULL },
  { "blocks-by-column", BLOCKS ("f32", COL_MAJOR), NULL },
  { "blocks-bf16", BLOCKS ("bf16", COL_MAJOR), NULL },
  { "blocks-i8", INPUT ("a", "bf16", "16,1024") INPUT_WITH ("w", "i8", "1024,512", COL_MAJOR) INPUT_WITH ("t", "f32", "8,512", COL_MAJOR)
    NODE ("b", "dequantize", "'x':'w','scale':'t'", "'block':[128,1],'dtype':'bf16'") BINARY ("y", "matmul", "a", "b"), NULL },
  { "blocks-e8m0", BLOCKS ("f8e8m0", "'layout':'row_major'"), NULL },
  { "batch-norm-step", INPUT_WITH ("x", "bf16", "8,32,12,12", CHANNELS_LAST) INPUT_WITH ("dy", "bf16", "8,32,12,12", CHANNELS_LAST) INPUT ("s", "f32", "32") INPUT ("c", "f32", "32")
    NODE ("y", "batch_norm", "'x':'x','scale':'s','bias':'c'", "'training':true")
    NODE ("dx", "batch_norm_backward", "'x':'x','dy':'dy','mean':'y:mean','inv_std':'y:inv_std','scale':'s'", "") OUTPUT ("out", "y") OUTPUT ("back", "dx"), "cudnn y; cudnn dx" },
  { "pool-backward", INPUT_WITH ("x", "f16", "2,32,16,16", CHANNELS_LAST) POOL ("y", "x", "'mode':'max','window':3,'stride':2,'padding':1")
    NODE ("dx", "resample_backward", "'x':'x','dy':'y','index':'y:index'", "'mode':'max','window':3,'stride':2,'padding':1"), "cudnn y; cudnn dx" },
  { "sdpa-heads-fastest", INPUT_WITH ("q", "bf16", "1,2,8,16", CHANNELS_LAST) INPUT ("k", "bf16", "1,1,32,16")
    NODE ("y", "sdpa", "'q':'q','k':'k','v':'k'", ""), NULL },
  { "conv-then-matmul", INPUT ("x", "f16", "1,4,5") INPUT ("w", "f16", "3,4,1") INPUT ("m", "f16", "3,33")
    NODE ("c", "conv", "'x':'x','w':'w'", "'stride':2") BINARY ("y", "matmul", "c", "m"), NULL },
  { "unrelated-shapes", INPUT ("x", "f16", "64") INPUT ("z", "f16", "1,2,1,32,8") UNARY ("a", "gelu", "x") UNARY ("b", "ceil", "z"), "cudnn a; cudnn b" },
  { "reduce-rank-3", INPUT ("x", "f32", "4,64,128") REDUCE ("y", "x", "sum", "2"), NULL },
  { "reduce-per-channel", INPUT_WITH ("x", "f32", "4,32,16,16", CHANNELS_LAST) REDUCE ("y", "x", "sum", "0,2,3"), "cudnn y" },
  { "average-excluding", INPUT_WITH ("x", "bf16", "8,64,56,56", CHANNELS_LAST)
    POOL ("y", "x", "'mode':'avg_exclude_padding','window':3,'stride':2,'padding':1"), "cudnn y" },
  { "max-index-nchw", INPUT ("x", "f32", "2,16,18,18") POOL ("y", "x", "'mode':'max','window':2") OUTPUT ("out", "y") OUTPUT ("at", "y:index"), NULL },
  { "max-index-nhwc", INPUT_WITH ("x", "f32", "2,16,18,18", CHANNELS_LAST) POOL ("y", "x", "'mode':'max','window':2")
    OUTPUT ("out", "y") OUTPUT ("at", "y:index"), "cudnn y" },
  { "nearest", INPUT_WITH ("x", "f32", "2,16,9,9", CHANNELS_LAST) POOL ("y", "x", "'mode':'nearest','scale':2"), "kernel y" },
  { "bilinear-by-3", INPUT_WITH ("x", "f32", "2,16,9,9", CHANNELS_LAST) POOL ("y", "x", "'mode':'bilinear','scale':3"), "kernel y" },
  { "bilinear-by-2", INPUT_WITH ("x", "f32", "2,16,9,9", CHANNELS_LAST) POOL ("y", "x", BY_TWO), "cudnn y" },
  { "bilinear-f16", INPUT_WITH ("x", "f16", "2,16,9,9", CHANNELS_LAST) POOL ("y", "x", BY_TWO), NULL },
  { "conv-epilogue", INPUT_WITH ("x", "bf16", "4,64,14,14", CHANNELS_LAST) INPUT_WITH ("w", "bf16", "64,64,3,3", CHANNELS_LAST) INPUT ("b", "bf16", "64")
    NODE ("c", "conv", "'x':'x','w':'w','bias':'b'", "'padding':1") BINARY ("r", "add", "c", "x") UNARY ("y", "relu", "r"), "cudnn c,r,y" },
  { "conv-then-cell-for-each-image", INPUT_WITH ("x", "bf16", "2,64,16,16", CHANNELS_LAST) INPUT_WITH ("w", "bf16", "64,64,3,3", CHANNELS_LAST) INPUT ("t", "bf16", "2,64,1,1")
    NODE ("c", "conv", "'x':'x','w':'w'", "'padding':1") BINARY ("y", "add", "c", "t"), "cudnn c; cudnn y" },
  { "conv-alone", INPUT_WITH ("x", "f32", "2,16,12,12", CHANNELS_LAST) INPUT_WITH ("w", "f32", "32,8,3,3", CHANNELS_LAST)
    NODE ("y", "conv", "'x':'x','w':'w'", ""), "cudnn y" },
  { "no-unit-stride", INPUT_WITH ("x", "f32", "33,17", "'strides':[2,66]") UNARY ("y", "neg", "x"), "kernel y" },
  { "cast-truncates", INPUT ("x", "f32", "64,64") NODE ("y", "cast", "'x':'x'", "'dtype':'i32'"), "kernel y" },
  { "pool-of-bool", INPUT ("x", "bool", "1,2,6,6") POOL ("y", "x", "'mode':'max','window':2,'padding':1"), NULL },
  { "layer-norm", INPUT ("x", "bf16", "4,64,768") INPUT ("g", "bf16", "768") INPUT ("b", "bf16", "768")
    NODE ("y", "layer_norm", "'x':'x','scale':'g','bias':'b'", ""), "cudnn y" },
  { "rms-norm", INPUT ("x", "bf16", "64,768") INPUT ("g", "bf16", "768") NODE ("y", "rms_norm", "'x':'x','scale':'g'", ""), "cudnn y" },
  { NULL },
};

#define SCATTER(op, attrs) NODE ("y", op, "'x':'x','indices':'i','updates':'u'", attrs)
#define ROUTE(k) NODE ("r", "moe_routing", "'scores':'x'", "'top_k':" k) OUTPUT ("o", "r:first_token_offset") OUTPUT ("t", "r:token_index") OUTPUT ("k", "r:token_ks")
const FbGraphCase fb_indexing_cases[] = {
  { "top-k", INPUT ("x", "bf16", "3,128256") NODE ("t", "top_k", "'x':'x'", "'k':50") OUTPUT ("y", "t") OUTPUT ("i", "t:indices") },
  { "sort-merged", INPUT ("x", "f64", "5001,2") NODE ("y", "sort", "'x':'x'", "'axis':0") },
  { "route-few", INPUT ("x", "bf16", "19,70") ROUTE ("6") OUTPUT ("s", "r:top_scores") OUTPUT ("e", "r:top_indices") },
  { "route-many", INPUT_WITH ("x", "f32", "33001,9", COL_MAJOR) ROUTE ("2") OUTPUT ("s", "r:top_scores") },
  { "route-ties", INPUT ("x", "f8e5m2", "300,1000") ROUTE ("32") },
  { "scan-rows", INPUT ("x", "f16", "3,70001") UNARY ("y", "cumsum", "x") },
  { "scan-columns", INPUT ("x", "i32", "999,130") NODE ("y", "cumsum", "'x':'x'", "'axis':0") },
  { "scatter-few", INPUT ("x", "bf16", "4,50,64") INPUT ("i", "i64", "3") INPUT ("u", "bf16", "4,3,64") SCATTER ("scatter", "'axis':1") },
  { "scatter-many", INPUT_WITH ("x", "i8", "30,65", "'strides':[70,1]") INPUT ("i", "i32", "99,65") INPUT ("u", "i8", "99,65") SCATTER ("scatter_elements", "") },
  { "scatter-add", INPUT ("x", "bf16", "30,65") INPUT ("i", "i32", "99") INPUT ("u", "bf16", "99,65") SCATTER ("scatter", "'mode':'add'") },
  { "bitcast", INPUT ("x", "i32", "33,7") NODE ("y", "bitcast", "'x':'x'", "'dtype':'u8'") },
  { NULL },
};

const FbGraphCase fb_generated_cases[] = {
  { "map", INPUT ("x", "bf16", "2050,2056") INPUT ("b", "f32", "2056") BINARY ("s", "add", "x", "b") NODE ("y", "gelu", "'x':'s'", "'dtype':'f8e4m3'") },
  { "map-odd", INPUT ("x", "f16", "701,703") NODE ("s", "slice", "'x':'x'", "'slices':[[1,null],[3,null,2]]") UNARY ("y", "silu", "s") },
  { "map-integers", INPUT ("x", "i8", "33,48") NODE ("i", "index", "'x':'x'", "'axis':1") BINARY ("m", "mul", "x", "i") BINARY ("t", "lt", "m", "x")
    NODE ("y", "select", "'cond':'t','a':'m','b':'i'", "") },
  { "transpose", INPUT ("x", "bf16", "4,64,28,28") NODE ("y", "output", "'x':'x'", CHANNELS_LAST) },
  { "softmax", INPUT ("x", "bf16", "3,5,67,1024") INPUT ("sink", "f32", "5,1,1") NODE ("p", "softmax", "'x':'x','sink':'sink'", "")
    OUTPUT ("y", "p") OUTPUT ("stats", "p:stats") OUTPUT ("max", "p:max") OUTPUT ("sum", "p:sum_exp") },
  { "softmax-many-warps", INPUT ("x", "bf16", "37,8680") UNARY ("y", "softmax", "x") },
  { "softmax-three-warps", INPUT ("x", "f16", "37,1400") UNARY ("y", "softmax", "x") },
  { "softmax-long", INPUT ("x", "f32", "3,300001") UNARY ("y", "softmax", "x") },
  { "softmax-down", INPUT ("x", "f64", "3,77,40") NODE ("y", "softmax", "'x':'x'", "'axis':1") },
  { "softmax-of-one", INPUT ("x", "f32", "5,1") UNARY ("y", "softmax", "x") },
  { "norm", INPUT ("x", "bf16", "130,776") INPUT ("r", "bf16", "130,776") INPUT ("g", "f32", "776") BINARY ("s", "add", "x", "r")
    NODE ("n", "layer_norm", "'x':'s','scale':'g'", "") OUTPUT ("sum", "s") OUTPUT ("y", "n") },
  { "reduce-all", INPUT ("x", "bf16", "1024,2048") NODE ("y", "reduce", "'x':'x'", "'mode':'amax'") },
  { "reduce-down", INPUT ("x", "f32", "70001,24") REDUCE ("y", "x", "mean", "0") },
  { "reduce-middle", INPUT ("x", "bf16", "301,8,256") INPUT ("w", "f32", "301,8,1") BINARY ("m", "mul", "x", "w") REDUCE ("y", "m", "sum", "1") },
  { "reduce-apart", INPUT ("x", "i32", "7,9,11") REDUCE ("y", "x", "min", "0,2") },
  { "centre", INPUT ("x", "f32", "65,100") REDUCE ("m", "x", "mean", "1") BINARY ("d", "sub", "x", "m") REDUCE ("n", "d", "norm2", "1") BINARY ("y", "div", "d", "n") },
  { "pool", INPUT_WITH ("x", "bf16", "2,24,19,17", CHANNELS_LAST) POOL ("p", "x", "'mode':'max','window':3,'stride':2,'padding':1")
    UNARY ("r", "relu", "p") OUTPUT ("y", "r") OUTPUT ("at", "p:index") },
  { "pool-in-pairs", INPUT_WITH ("x", "bf16", "2,24,19,17", CHANNELS_LAST) POOL ("y", "x", "'mode':'max','window':3,'stride':2,'padding':1") },
  { "pool-in-pairs-odd", INPUT_WITH ("x", "f16", "9,37,90,77", CHANNELS_LAST) POOL ("y", "x", "'mode':'max','window':3,'stride':1,'padding':2") },
  { "pool-past-the-edge", INPUT ("x", "bf16", "2,3,9,8") POOL ("y", "x", "'mode':'max','window':2,'stride':1,'padding':2") },
  { "interpolate-odd", INPUT_WITH ("x", "bf16", "2,173,21,19", CHANNELS_LAST) POOL ("u", "x", "'mode':'bilinear','scale':2,'align':'half_pixel'")
    NODE ("i", "index", "'x':'u'", "'axis':1") BINARY ("y", "mul", "u", "i") },
  { "pool-3d", INPUT ("x", "f32", "2,3,7,8,9") POOL ("y", "x", "'mode':'avg_exclude_padding','window':4,'stride':3,'padding':2") },
  { "interpolate", INPUT_WITH ("x", "f16", "2,16,7,9", CHANNELS_LAST) POOL ("y", "x", "'mode':'bilinear','scale':'5/2','align':'half_pixel'") },
  { "gather", INPUT ("x", "bf16", "50,64") INPUT_WITH ("i", "i64", "3,7", "'fill':{'kind':'uniform','low':-50,'high':50}")
    NODE ("g", "gather", "'x':'x','indices':'i'", "") NODE ("y", "rms_norm", "'x':'g'", "") },
  { "concat", INPUT ("a", "f32", "9,12") INPUT ("b", "bf16", "9,20") NODE ("c", "concat", "'x0':'a','x1':'b','x2':'a'", "'axis':1") UNARY ("y", "neg", "c") },
  { NULL },
};
/* clang-format on */

char *
fb_test_groups (JsonObject *report)
{
  GString *text = g_string_new (NULL);

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    const char *by = fb_json_get_string (group, "by", ""), *separator = " ";

    if (g_str_equal (by, "view"))
      continue;
    g_string_append_printf (text, "%s%s", text->len ? "; " : "", by);
    FB_JSON_EACH (node, fb_json_get_array (group, "nodes")) {
      g_string_append_printf (text, "%s%s", separator, json_node_get_string (node));
      separator = ",";
    }
  }
  return g_string_free (text, FALSE);
}

static gboolean
refuse (const FbGroup *group, gpointer data, GError **error)
{
  return FALSE;
}

FbPlan *
fb_test_plan_without_cudnn (const FbProgram *program)
{
  return fb_plan_new_full (program, FB_GROUPING_WIDEST, refuse, NULL);
}

FbBackend *
fb_test_backend (const char *name)
{
  static FbBackend *backend;
  g_autoptr (GError) error = NULL;

  if (!backend && !(backend = fb_device_open (name, NULL, &error)))
    fb_test_skip_without_gpu (error->message);
  return backend;
}

FbGpu *
fb_test_gpu (gboolean is_real)
{
  static FbGpu *gpu;
  g_autofree char *path = fb_test_source ("data/profiles/h200.json"),
                  *profile = fb_test_read (path);
  g_autoptr (GError) error = NULL;

  if (!gpu && fb_gpu_module_load (is_real, &error))
    gpu = is_real ? fb_gpu_open (0, &error) : fb_gpu_open_profile (profile, &error);
  if (!gpu)
    fb_test_skip_without_gpu (error->message);
  return gpu;
}

gboolean
fb_test_is_as_measured (FbBackend *backend)
{
  g_autoptr (JsonObject) device = backend->describe (backend);

  return g_str_has_prefix (fb_json_get_string (device, "cudnn", ""), "9.19.")
         && g_str_equal (fb_json_get_string (device, "arch", ""), "sm_90");
}

void
fb_test_add_cases (const char *folder, const FbGraphCase *cases, GTestDataFunc test)
{
  for (const FbGraphCase *c = cases; c->name; c++) {
    g_autofree char *path = g_strdup_printf ("%s/%s", folder, c->name);

    if (fb_test_in_shard (c - cases))
      g_test_add_data_func (path, c, test);
  }
}

const char *
fb_test_finding (const char *name)
{
  const FbGraphCase *c = fb_findings;

  while (!g_str_equal (c->name, name))
    c++;
  return c->nodes;
}

static void
keep_report (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  *(JsonObject **)data = json_object_ref (report);
}

JsonObject *
fb_test_report_on (FbBackend *backend, const FbProgram *program, FbEngines engines, FbEffort effort,
                   GError **error)
{
  JsonObject *report = NULL;

  backend->run (backend,
                &(FbRequest){ program, engines, effort, .publish = keep_report, .data = &report },
                error);
  return report;
}

JsonObject *
fb_test_plan_on (FbBackend *backend, const FbProgram *program, FbEngines engines, GError **error)
{
  return fb_test_report_on (backend, program, engines, FB_EFFORT_PLAN, error);
}
