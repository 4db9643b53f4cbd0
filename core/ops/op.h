/* An op is declared once. The palette, the inspector, the file reader, the JSON schema and the op
 * reference all read that declaration. */
#pragma once

#include "base/diagnostic.h"
#include "base/expr.h"
#include "ir/builder.h"

#include <json-glib/json-glib.h>

typedef struct {
  const char *name;
  const char *help;
  gboolean optional;
  /* The op's only input, standing for the ports name0, name1 and so on. */
  gboolean variadic;
} FbPort;

/* Any number may be written as a string that holds an expression of the graph's dimensions. */
typedef enum {
  FB_ATTR_FLAG,      /* true or false */
  FB_ATTR_WHOLE,     /* a whole number */
  FB_ATTR_AXIS,      /* a whole number; a negative one counts from the end */
  FB_ATTR_REAL,      /* a number, "inf", "-inf" or "nan" */
  FB_ATTR_CHOICE,    /* one of @choices, in any letter case */
  FB_ATTR_DTYPE,     /* whatever fb_dtype_parse takes */
  FB_ATTR_WHOLES,    /* a list of whole numbers, or one */
  FB_ATTR_FRACTIONS, /* a list of fractions, or one */
  FB_ATTR_SLICES,    /* a list of [start, end], [start, end, step] or null */
  FB_ATTR_VALUES,    /* a number, a truth value, or nested lists of them */
  FB_ATTR_TEXT,
  FB_ATTR_PATH,  /* of a file, relative to the graph's */
  FB_ATTR_FILL,  /* an object: "kind" and that kind's keys; see fb_fill_forms */
  FB_ATTR_DIMS,  /* an object of numbers */
  FB_ATTR_PORTS, /* an object of port names */
} FbAttrKind;

typedef struct {
  const char *name;
  FbAttrKind kind;
  const char *help;
  const char *fallback; /* the default as JSON text, or NULL */
  const char *unset;    /* what leaving it out means, in words, where there is no @fallback */
  gboolean required;
  gboolean shown;             /* worth a line on the node, when it is written */
  const char *const *choices; /* ends with NULL */
} FbAttr;

/* The most output ports that an op may declare. */
#define FB_MAX_OUTPUTS 8

typedef struct _FbCall FbCall;

/* The lists of ports and attributes are never NULL, and end with an entry without a name. */
typedef struct {
  const char *name;
  const char *category; /* one of fb_op_categories */
  const char *summary;  /* one sentence */
  const char *formula;  /* plain text, or NULL */
  const char *help;     /* plain text, or NULL */
  const char *keywords; /* what other tools call it, separated by spaces, or NULL */
  const FbPort *inputs, *outputs;
  const FbAttr *attrs;
  const char *starter;        /* the attributes of a newly added node as a JSON object, or NULL */
  int bypass;                 /* the input that a bypassed node hands on */
  int variant;                /* tells apart ops that share their functions */
  gboolean may_lack_gradient; /* some primitive that it expands to has none */
  gboolean takes_storage; /* it expands on operands of storage dtypes, which others get unpacked */
  gboolean (*infer) (FbCall *call);
  void (*expand) (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out);
} FbOp;

#define FB_PORTS(...) ((const FbPort[]){ __VA_ARGS__, { NULL } })
#define FB_NO_PORTS ((const FbPort[]){ { NULL } })
#define FB_ATTRS(...) ((const FbAttr[]){ __VA_ARGS__, { NULL } })
#define FB_CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Every op, in the palette's order, and then NULL. */
extern const FbOp *const fb_ops[];
/* In the palette's order, and then NULL. */
extern const char *const fb_op_categories[];
extern const FbOp fb_op_input, fb_op_constant, fb_op_output, fb_op_argument, fb_op_block;
extern const FbOp fb_op_grad;
enum { FB_GRAD_Y, FB_GRAD_X, FB_GRAD_DY };

/* The kinds of fill, and then an entry without a name. */
typedef struct {
  const char *name;
  const char *help;
  const FbAttr *keys;
} FbFillForm;
extern const FbFillForm fb_fill_forms[];

/* In any letter case. NULL if there is none. */
const FbOp *fb_op_find (const char *name);
const FbAttr *fb_attr_find (const FbAttr *attrs, const char *name);
int fb_port_count (const FbPort *ports);
/* The slot of the port called @name, or -1. A variadic port x has x7 in slot 7. */
int fb_port_find (const FbPort *ports, const char *name);
char *fb_port_name (const FbPort *ports, int slot);

/* A one-element constant without a dtype promotes as Python's numbers do. */
typedef enum { FB_SCALAR_NONE, FB_SCALAR_BOOL, FB_SCALAR_INT, FB_SCALAR_FLOAT } FbScalar;

/* What inference knows of a wire. Its rank is 0 for an input that is not wired, and for an output
 * that the node does not have in its present mode. */
typedef struct {
  FbType type;
  FbScalar scalar;
  double real; /* a scalar's value, which keeps its precision beside an f64 operand */
} FbOperand;

/* One node, as its op sees it. */
typedef struct {
  const FbOp *op;
  const char *id;
  JsonObject *attrs; /* as written, or NULL */
  const FbDims *dims;
  gint64 seed;           /* the graph's */
  const char *directory; /* that paths are relative to; NULL for the working directory */
  /* By slot. There may be fewer than the op declares; those of a variadic port may have gaps. */
  const FbOperand *inputs;
  int n_inputs;
  const char *prefix; /* before @id in its path: "layers/3/", or NULL */
} FbOpNode;

/* Checks the attributes, unknown ones too, and that the required inputs are wired, and fills in
 * FB_MAX_OUTPUTS @outputs. The op `output` gives the type of its result in slot 0. Returns NULL, or
 * the node's error, which the caller owns. Reads no more than the header of a fill's file. */
FbDiagnostic *fb_op_infer (const FbOpNode *node, FbOperand *outputs);

/* The same for the attributes of an instance of a block, as far as that needs no definition.
 * @passes gets its "repeat", or 0 without one, and @first its "first". */
FbDiagnostic *fb_op_read_instance (const FbOpNode *node, gint64 *passes, gint64 *first);

/* Appends the primitives of a node that has passed fb_op_infer, names them and their ports after
 * it, and fills in FB_MAX_OUTPUTS @outputs, which have exactly the inferred types. @inputs has the
 * slots of node->inputs. The op `output` gives its result in slot 0, for the caller to add. Fails
 * only if a fill's file has changed meanwhile. */
gboolean fb_op_expand (const FbOpNode *node, FbBuilder *b, FbValue *const *inputs,
                       FbValue **outputs, GError **error);
