/* "Set Scale from amax": scales what is rounded to FP8, and has its readers undo that. */
#include "base/text.h"
#include "document/arrange.h"
#include "viewer/panels.h"

#include <math.h>

#define LABEL "Set Scale"

static gboolean
is_op (const FbNode *node, const char *name)
{
  return node && node->op && !node->bypass && g_str_equal (node->op->name, name);
}

static double
to_digits (double value, int digits)
{
  g_autofree char *text = fb_format_real (value, digits);

  return g_ascii_strtod (text, NULL);
}

/* Four digits, rounded down so that amax still fits. */
static double
round_scale (double scale)
{
  double unit = pow (10, floor (log10 (scale)) - 3);

  return to_digits (floor (scale / unit) * unit, 4);
}

static const FbWire *
wire_at (const FbNode *node, const char *port)
{
  return fb_node_get_wire (node, fb_port_find (node->op->inputs, port));
}

/* The number that @wire carries, if its source holds one for no other reader; else NaN. */
static double
own_number (const FbWire *wire)
{
  JsonObject *fill;

  if (!wire || !wire->from || wire->from->n_uses != 1)
    return NAN;
  if (is_op (wire->from, "constant"))
    return fb_json_as_real (fb_node_get_attr (wire->from, "value"), NAN);
  fill = fb_json_as_object (fb_node_get_attr (wire->from, "fill"));
  return g_str_equal (fb_json_get_string (fill, "kind", ""), "constant")
           ? fb_json_get_real (fill, "value", NAN)
           : NAN;
}

static void
set_number (FbGraph *graph, FbNode *holder, double number)
{
  JsonNode *value = fb_json_real (to_digits (number, 8));

  if (is_op (holder, "constant"))
    fb_graph_set_attr (graph, holder, "value", value);
  else
    fb_graph_set_attr (graph, holder, "fill",
                       fb_json_from_object (fb_json_object ("kind", fb_json_string ("constant"),
                                                            "value", value, NULL)));
}

static void
wire_number (FbGraph *graph, FbNode *node, const char *port, double number)
{
  g_autofree char *id = g_strconcat (node->id, ".", port, NULL);
  FbNode *constant = fb_graph_add (graph, "constant", id, NULL);

  set_number (graph, constant, number);
  fb_graph_connect (graph, constant, 0, node, port, NULL);
}

/* Multiplies what reaches @port by @factor, where no wire counts as 1. A number that only this
 * port reads is changed, and anything else goes through a mul. */
static void
multiply (FbGraph *graph, FbNode *node, const char *port, double factor)
{
  const FbWire *wire = wire_at (node, port);
  FbNode *product = NULL;

  if (wire && is_op (wire->from, "mul") && wire->from->n_uses == 1
      && !isnan (own_number (wire_at (wire->from, "b"))))
    wire = wire_at (wire->from, "b");
  fb_graph_begin (graph, LABEL, LABEL);
  if (!wire) {
    wire_number (graph, node, port, factor);
  } else if (!isnan (own_number (wire))) {
    set_number (graph, wire->from, own_number (wire) * factor);
  } else {
    g_autofree char *id = g_strconcat (node->id, "_scaled", NULL);

    product = fb_graph_add (graph, "mul", id, NULL);
    fb_graph_splice (graph, product, node, port, NULL);
    wire_number (graph, product, "b", factor);
  }
  fb_graph_end (graph);
  if (product)
    fb_arrange_added (graph, product, LABEL, LABEL);
}

typedef struct {
  FbNode *node;
  const char *port;
} Descale;

/* Finds the ports that can undo a scale of @node's result, through views of it. Returns a reader
 * that has none, or NULL. */
static const FbNode *
list_descales (const FbNode *node, GArray *descales)
{
  static const char *const views[] = { "transpose", "reshape", "slice", "identity", NULL };
  const FbNode *other = NULL;

  for (int i = 0; i < node->n_uses; i++) {
    const FbWire *use = node->uses[i];
    g_autofree char *name = g_strconcat ("descale_", use->port, NULL);
    const FbNode *found = NULL;

    if (use->from_slot != 0 || !use->to->op || use->to->op == &fb_op_output)
      continue;
    if (fb_port_find (use->to->op->inputs, name) >= 0)
      g_array_append_vals (descales, &(Descale){ use->to, g_intern_string (name) }, 1);
    else
      found =
        g_strv_contains (views, use->to->op->name) ? list_descales (use->to, descales) : use->to;
    other = other ? other : found;
  }
  return other;
}

void
fb_set_scale_from_amax (FbDocument *document, const char *id, JsonObject *insight)
{
  FbNode *node = fb_graph_find_path (fb_document_get_graph (document), id);
  FbGraph *graph = node ? node->graph : NULL;
  g_autoptr (GArray) descales = g_array_new (FALSE, FALSE, sizeof (Descale));
  double scale = fb_json_get_real (insight, "scale", NAN), factor;
  const FbWire *old;
  const FbNode *other;

  if (!node || node->state != FB_NODE_VALID || !(scale > 0) || isinf (scale))
    return;
  factor = round_scale (scale);
  other = list_descales (node, descales);
  fb_graph_seal (graph);
  if (is_op (node, "cast")) {
    multiply (graph, node, "x", factor);
  } else if (is_op (node, "matmul_fp8")) {
    /* A product's figure is scale_c itself, and not a factor on it. */
    old = wire_at (node, "scale_c");
    if (old && !(own_number (old) > 0)) {
      fb_document_notice (document, "scale_c is shared or computed. It should be %g.", factor);
      return;
    }
    factor /= old ? own_number (old) : 1;
    multiply (graph, node, "scale_c", factor);
  }
  for (FB_IN (Descale, descale, descales))
    multiply (graph, descale->node, descale->port, 1 / factor);
  fb_graph_seal (graph);
  if (other)
    fb_document_notice (document, "%s has no descale, and now reads values %.4g times as large",
                        other->id, factor);
}
