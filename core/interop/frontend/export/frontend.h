/* A group as cudnn-frontend's tensors and nodes: what its JSON, its Python API and its C++ API all
 * state, each in its own way. */
#pragma once

#include "interop/common/code.h"
#include "interop/common/exporter.h"

/* In bytes: what the frontend assumes of an address unless it is told otherwise. */
#define FB_FULL_ALIGNMENT 16
#define FB_FRONTEND_MAX_OUTPUTS 5

typedef enum {
  FB_SETTING_FLAG,
  FB_SETTING_INT,
  FB_SETTING_INTS,
  FB_SETTING_F32,
  FB_SETTING_F64,
  FB_SETTING_FRACTIONS, /* a list of [numerator, denominator] */
  FB_SETTING_RANGES,    /* a list of [start, end] */
  FB_SETTING_WORD,
} FbSettingKind;

/* An attribute of a kind of node. Where an API has no word for it, that is NULL. */
typedef struct {
  const char *key; /* in the JSON */
  FbSettingKind kind;
  const char *setter, *keyword;       /* C++ and Python */
  const char *cpp_enum, *python_enum; /* of a word */
} FbFrontendSetting;

/* Neighbours with one keyword make a tuple, and those with one setter are its arguments. */
typedef struct {
  const char *port, *keyword;
  const char *setter; /* NULL where C++ takes it by position */
} FbFrontendPort;

/* The lists end in an empty entry. */
typedef struct {
  const char *tag;
  gboolean is_readable; /* whether the frontend reads back the JSON that it writes of one */
  const char *cpp_class, *cpp_method, *python_method;
  const FbFrontendPort *inputs; /* NULL where there may be any number */
  const char *outputs[FB_FRONTEND_MAX_OUTPUTS];
  int n_returned; /* the length of the list that its method returns, or 0 for one tensor */
  const FbFrontendSetting *settings;
  FbFrontendPort handed; /* an output that the caller makes, and hands to the method */
} FbFrontendKind;

const FbFrontendKind *fb_frontend_kind (const char *tag);

typedef struct {
  const char *name;
  gint64 uid;
  FbType type;
  int alignment;
  const FbValue *input; /* of the plan: the memory that it is read from, or NULL */
  GPtrArray *outputs;   /* of the plan's FbValues: the memory that it is written to */
  JsonNode *value;      /* the number, if it is a constant */
  gboolean on_device;   /* whether that lies in the GPU's memory, and is not passed by value */
  gboolean is_scratch;  /* cuDNN needs it, and its values do not matter */
  gboolean is_copy;     /* an output that JSON can only hold behind an identity node */
} FbFrontendTensor;

gboolean fb_frontend_is_virtual (const FbFrontendTensor *tensor);

typedef struct {
  const FbFrontendKind *kind;
  const char *name;
  const char *origin;        /* the id of our node */
  const char *python_method; /* or NULL */
  JsonObject *settings;      /* those that are set, under their keys, as plain values */
  GPtrArray *inputs;         /* of FbFrontendTensor or NULL, by slot */
  FbFrontendTensor *outputs[FB_FRONTEND_MAX_OUTPUTS], *handed;
} FbFrontendNode;

typedef struct {
  GPtrArray *tensors, *nodes;
  FbNames *tensor_names, *node_names;
} FbFrontendGraph;

/* For a group that has its cuDNN form. With @for_json it keeps to what the frontend can read back.
 * A whole graph gets also the results that are views of its inputs, and needs no form if those are
 * all that it has. */
FbFrontendGraph *fb_frontend_graph_new (const FbExporter *exporter, const FbGroup *group,
                                        gboolean for_json, gboolean is_whole);
void fb_frontend_graph_free (FbFrontendGraph *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbFrontendGraph, fb_frontend_graph_free)

/* The kind of node that @prim is, with its "compute_data_type" and the rest set in @settings. */
const FbFrontendKind *fb_frontend_describe (const FbPrim *prim, JsonObject *settings);
/* The same for the backward pass of attention, which is described as it stands in its group. */
const FbFrontendKind *fb_frontend_describe_attention (const FbPrim *prim, JsonObject *settings);
/* The variables of the inputs from *@slot on that make one argument, joined, or NULL if they are
 * absent. It moves *@slot past them, and gives their number in @count. */
char *fb_frontend_take_argument (const FbFrontendNode *node, const char *const *variables,
                                 FbNamesKind language, guint *slot, guint *count);
/* The value of @setting in @language, or NULL if it is not set. */
char *fb_frontend_format_setting (const FbFrontendNode *node, const FbFrontendSetting *setting,
                                  FbNamesKind language);
/* The number of a tensor that is passed by value. */
char *fb_frontend_format_value (const FbFrontendTensor *tensor, FbNamesKind language);
/* The frontend's constant for a knob that a report names. */
char *fb_frontend_knob (const char *name);
/* Whether the frontend must be told to keep this group from TF32. */
gboolean fb_frontend_forbids_tf32 (const FbGroup *group);

/* How a language says the steps that build a graph. */
typedef struct {
  FbNamesKind names;
  void (*write_source) (GString *out, const FbFrontendTensor *tensor, const char *variable);
  /* @variables has each tensor's under its uid. */
  void (*write_node) (GString *out, const FbFrontendNode *node, const char *const *variables);
  const char *call_start, *call_end; /* around a call of the graph's that can fail */
  const char *build, *heuristics;    /* two such calls */
  const char *without_tensor_cores;  /* a statement */
  const char *knob[3];               /* before a knob's name, after it, and after its value */
} FbFrontendLanguage;

/* The statements from the first tensor of @graph to the building of its plans. */
void fb_frontend_write_steps (GString *out, const FbFrontendLanguage *language,
                              const FbExporter *self, const FbGroup *group,
                              const FbFrontendGraph *graph);

/* Takes cuDNN's form from @group, with a reason, if it has one that the exports cannot state.
 * Returns whether it has one afterwards. */
gboolean fb_group_keep_to_frontend (FbGroup *group);
