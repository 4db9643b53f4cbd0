/* Says a node of cudnn-frontend's in our ops. A rule reads the node through the functions here,
 * which note what it has read: an input or output that it passes over refuses the node, and a key
 * that it passes over is reported. */
#pragma once

#include "interop/frontend/import/foreign.h"

typedef struct _FbPart FbPart;

typedef struct {
  const char *port;
  FbPart *from;
} FbPartWire;

/* A value of a translation: a tensor that the node reads, or an output of one of our ops. */
struct _FbPart {
  FbForeignTensor *tensor;
  guint broadcasts; /* the axes of @tensor that its reader takes at extent 1 too */

  const char *op;
  JsonObject *attrs;
  GArray *wires; /* of FbPartWire */

  FbPart *whole; /* if this is the later output @port of that */
  const char *port;
};

typedef struct {
  FbForeignTensor *tensor;
  FbPart *part;
} FbPartResult;

typedef struct {
  const FbForeignNode *node;
  JsonObject *graph;
  GPtrArray *parts;
  GArray *results;       /* of FbPartResult, the main one first */
  GPtrArray *notes;      /* of text: what the file leaves open, and what stands in for it */
  char *refusal;         /* why our ops cannot compute the same, or NULL */
  gboolean takes_ragged; /* whether the rule has dealt with ragged tensors */
  GHashTable *read;      /* the keys, and the FbForeignPorts */
} FbTranslation;

/* The inputs of @node have their shapes, unless they lie behind an error. */
void fb_translate (FbTranslation *t, const FbForeign *foreign, const FbForeignNode *node);
void fb_translation_clear (FbTranslation *t);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbTranslation, fb_translation_clear)

/* A fill for the input @tensor where random values would be invalid or senseless, as they are for
 * offsets, indices, lengths and scales. Else NULL. */
JsonObject *fb_translate_fill (const FbForeignTensor *tensor);

/* For the rules. */

/* @tensor may be NULL. */
gboolean fb_translate_is_ragged (const FbForeignTensor *tensor);

typedef void FbRule (FbTranslation *t);

FbRule fb_rule_pointwise, fb_rule_reduction, fb_rule_slice, fb_rule_transpose, fb_rule_reshape,
  fb_rule_concat, fb_rule_matmul, fb_rule_matmul_fp8, fb_rule_grouped_matmul, fb_rule_conv,
  fb_rule_conv_transpose, fb_rule_resample, fb_rule_layer_norm, fb_rule_ada_layer_norm,
  fb_rule_rms_norm, fb_rule_instance_norm, fb_rule_batch_norm, fb_rule_batch_norm_inference,
  fb_rule_batch_sums, fb_rule_batch_finalize, fb_rule_softmax, fb_rule_attention,
  fb_rule_attention_fp8, fb_rule_rope, fb_rule_quantize, fb_rule_dequantize,
  fb_rule_attention_backward, fb_rule_rope_backward, fb_rule_conv_weights, fb_rule_grouped_weights,
  fb_rule_resample_backward, fb_rule_layer_norm_backward, fb_rule_rms_norm_backward,
  fb_rule_instance_norm_backward, fb_rule_batch_norm_backward, fb_rule_batch_norm_weights;

/* The value of @key, or NULL if it is absent, null or an empty list. */
JsonNode *fb_rule_key (FbTranslation *t, const char *key);
double fb_rule_f32 (FbTranslation *t, const char *key, double usual);
const char *fb_rule_word (FbTranslation *t, const char *key);
/* Keys that change no result, up to a NULL. */
void fb_rule_ignore (FbTranslation *t, ...) G_GNUC_NULL_TERMINATED;
/* NULL if the port is absent. */
FbPart *fb_rule_input (FbTranslation *t, const char *port);
/* The number in the input @port, or with a note @guess if the program passes it at run time. */
double fb_rule_scalar (FbTranslation *t, const char *port, const char *meaning, double guess);
/* These two have rank 0 if the port or its shape is missing. */
FbType fb_rule_input_type (const FbTranslation *t, const char *port);
FbType fb_rule_output_type (const FbTranslation *t, const char *port);
/* Makes @part the output @port, if the node has that. Parts that no output needs are dropped. */
void fb_rule_give (FbTranslation *t, const char *port, FbPart *part);

void fb_rule_note (FbTranslation *t, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* "Fuseboard has no @what". The first refusal counts. */
void fb_rule_lack (FbTranslation *t, const char *what);

/* Ports and parts by turns, then NULL. A port whose part is NULL stays unwired. */
FbPart *fb_part_new (FbTranslation *t, const char *op, ...) G_GNUC_NULL_TERMINATED;
void fb_part_wire (FbPart *part, const char *port, FbPart *from);
/* Takes @value, which may be NULL, and returns @part. */
FbPart *fb_part_set (FbPart *part, const char *attr, JsonNode *value);
/* Sets @attr to the node's @key, if that is set. */
FbPart *fb_part_copy (FbTranslation *t, FbPart *part, const char *attr, const char *key);
/* Lets the input @part, which may be NULL, stay at extent 1 on those of @axes that have stride 0.
 */
FbPart *fb_part_broadcast (FbPart *part, guint axes);
FbPart *fb_part_output (FbTranslation *t, FbPart *whole, const char *port);

FbPart *fb_part_number (FbTranslation *t, double value);
FbPart *fb_part_unary (FbTranslation *t, const char *op, FbPart *x);
FbPart *fb_part_binary (FbTranslation *t, const char *op, FbPart *a, FbPart *b);
FbPart *fb_part_cast (FbTranslation *t, FbPart *x, FbDtype dtype);
FbPart *fb_part_reshape (FbTranslation *t, FbPart *x, int rank, const gint64 *shape);
/* @axes has a bit for each axis to fold. */
FbPart *fb_part_reduce (FbTranslation *t, const char *mode, FbPart *x, guint axes);
/* From @start to before @end along @axis. */
FbPart *fb_part_slice (FbTranslation *t, FbPart *x, int axis, gint64 start, gint64 end);
/* An input that counts from @start by @step, in row-major order. */
FbPart *fb_part_range (FbTranslation *t, const FbType *type, gint64 start, gint64 step);
