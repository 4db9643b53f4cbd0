#include "graph/fit.h"

#include "graph/flatten.h"
#include "graph/override.h"
#include "graph/private.h"

#include <inttypes.h>

#define DEEPEST_CHAIN 32

typedef struct {
  char *name;
  FbType given;
  int rank;
  char *written[FB_MAX_RANK]; /* each extent as the graph has it */
  char *plain[FB_MAX_RANK];   /* the same in dimensions that are no expressions of others */
} Input;

static void
input_clear (gpointer data)
{
  Input *input = data;

  g_free (input->name);
  for (int i = 0; i < input->rank; i++) {
    g_free (input->written[i]);
    g_free (input->plain[i]);
  }
}

typedef struct {
  FbGraph *graph;
  GArray *inputs;
  FbDims *values;
  GPtrArray *open;     /* the names of the dimensions that may still change */
  GHashTable *setters; /* for those that an input has settled, that Input */
} Fit;

/* NULL for a dimension that is a number. */
static const char *
get_definition (const char *name, gpointer graph)
{
  const char *text =
    fb_json_get_string (fb_json_get_object (fb_graph_get_header (graph), "dims"), name, NULL);
  FbFraction value;

  return text && !fb_expr_evaluate (text, NULL, &value, NULL) ? text : NULL;
}

static char *
spell_out (FbGraph *graph, const char *written)
{
  char *text = g_strdup (written);

  for (int depth = 0; depth < DEEPEST_CHAIN; depth++) {
    char *next = fb_expr_substitute (text, get_definition, graph);

    if (!next)
      break;
    g_free (text);
    text = next;
  }
  return text;
}

static Input
read_input (FbGraph *graph, const FbNode *node, const char *name, JsonObject *shapes)
{
  const FbType *type = fb_node_get_type (node, 0);
  JsonNode *shape = fb_node_get_attr (node, "shape");
  Input input = { g_strdup (name), .rank = type->rank };

  /* The graph has one cell where the caller has no axes. */
  input.given.shape[0] = 1;
  input.given.rank = MAX (fb_json_get_ints (shapes, name, input.given.shape, FB_MAX_RANK), 1);
  for (int i = 0; i < input.rank; i++) {
    JsonArray *list = fb_json_as_array (shape);
    const char *text = fb_json_as_string (list ? fb_json_at (list, i) : shape, NULL);

    input.written[i] = text ? g_strdup (text) : g_strdup_printf ("%" PRId64, type->shape[i]);
    input.plain[i] = spell_out (graph, input.written[i]);
  }
  return input;
}

static void
list_inputs (Fit *fit, JsonObject *shapes)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (fb_graph_get_flat (fit->graph))) {
    g_autofree char *name = node->op == &fb_op_input ? fb_path_flatten (node->id) : NULL;

    if (name && fb_json_get (shapes, name)) {
      Input input = read_input (fit->graph, node, name, shapes);

      g_array_append_val (fit->inputs, input);
    }
  }
}

/* Infinite if it overflows. */
static double
evaluate (const Fit *fit, const char *text)
{
  FbFraction value;

  return fb_expr_evaluate (text, fit->values, &value, NULL) ? (double)value.num / (double)value.den
                                                            : INFINITY;
}

static double
evaluate_at (Fit *fit, const char *text, const char *name, gint64 value)
{
  fb_dims_set (fit->values, name, (FbFraction){ value, 1 });
  return evaluate (fit, text);
}

/* By bisection. The dimension stays as it is unless some value gives @extent. */
static void
solve (Fit *fit, const char *text, const char *name, double extent)
{
  gint64 low = 0, high = G_MAXINT32;
  FbFraction former;

  fb_dims_get (fit->values, name, &former);

  double sign = evaluate_at (fit, text, name, high) < evaluate_at (fit, text, name, 1) ? -1 : 1;
  while (high - low > 1) {
    gint64 middle = low + (high - low) / 2;

    *(sign * evaluate_at (fit, text, name, middle) < sign * extent ? &low : &high) = middle;
  }
  if (evaluate_at (fit, text, name, high) != extent)
    fb_dims_set (fit->values, name, former);
}

/* 0 if it has no open dimension, 1 if it is one, and more for each that it mentions. */
static int
rate_difficulty (const Fit *fit, const char *text)
{
  int count = 0;

  FB_EACH (char, name, fit->open) {
    if (g_str_equal (text, name))
      return 1;
    count += fb_expr_mentions (text, name);
  }
  return count ? count + 1 : 0;
}

/* Settles the dimensions of the simplest extent that has open ones. FALSE if there is none. */
static gboolean
settle_next (Fit *fit)
{
  Input *best = NULL;
  int best_axis = 0, least = G_MAXINT;

  for (FB_IN (Input, input, fit->inputs))
    for (int axis = 0; input->rank == input->given.rank && axis < input->rank; axis++) {
      int difficulty = rate_difficulty (fit, input->plain[axis]);

      if (difficulty > 0 && difficulty < least) {
        least = difficulty;
        best = input;
        best_axis = axis;
      }
    }
  for (guint i = 0; best && i < fit->open->len;) {
    const char *name = fit->open->pdata[i], *text = best->plain[best_axis];
    double extent = (double)best->given.shape[best_axis];

    if (!fb_expr_mentions (text, name)) {
      i++;
      continue;
    }
    if (evaluate (fit, text) != extent)
      solve (fit, text, name, extent);
    g_hash_table_insert (fit->setters, g_ptr_array_steal_index (fit->open, i), best);
  }
  return best != NULL;
}

static gboolean
refuse_shape (const Fit *fit, const Input *input, GError **error)
{
  g_autofree char *given = fb_type_format_shape (&input->given);
  g_autoptr (GString) message = g_string_new (NULL);
  const char *joint = ", where";

  g_string_printf (message, "%s has the shape %s, but the graph takes ", input->name, given);
  for (int axis = 0; axis < input->rank; axis++)
    g_string_append_printf (message, "%s%s", axis ? ", " : "[", input->written[axis]);
  g_string_append_c (message, ']');
  for (const char *const *name = fb_dims_names (fit->values); *name; name++) {
    const Input *setter = g_hash_table_lookup (fit->setters, *name);
    gboolean is_mentioned = FALSE;

    for (int axis = 0; input->rank == input->given.rank && axis < input->rank; axis++)
      is_mentioned |= fb_expr_mentions (input->plain[axis], *name);
    if (!is_mentioned)
      continue;
    g_string_append_printf (message, "%s %s is %.10g", joint, *name, evaluate (fit, *name));
    if (setter && setter != input)
      g_string_append_printf (message, " (as in %s)", setter->name);
    joint = " and";
  }
  return fb_fail (error, FB_ERROR_USAGE, "%s.", message->str);
}

static gboolean
check_shapes (const Fit *fit, GError **error)
{
  for (FB_IN (Input, input, fit->inputs)) {
    g_autofree char *given = fb_type_format_shape (&input->given);

    if (fb_type_count (&input->given) == 0)
      return fb_fail (error, FB_ERROR_USAGE, "%s has the shape %s, but no tensor may be empty.",
                      input->name, given);
    for (int axis = 0; axis < input->rank; axis++)
      if (input->rank != input->given.rank
          || evaluate (fit, input->plain[axis]) != (double)input->given.shape[axis])
        return refuse_shape (fit, input, error);
  }
  return TRUE;
}

static gboolean
apply (const Fit *fit, GError **error)
{
  g_autoptr (GString) changes = g_string_new (NULL);
  g_autoptr (GError) fault = NULL;

  fb_graph_begin (fit->graph, "Fit Dimensions", NULL);
  for (const char *const *name = fb_dims_names (fit->values); *name; name++) {
    const Input *setter = g_hash_table_lookup (fit->setters, *name);
    FbFraction former, value;

    fb_dims_get (fit->values, *name, &value);
    fb_dims_get (fb_graph_get_dims (fit->graph), *name, &former);
    if (!setter || (value.num == former.num && value.den == former.den))
      continue;
    fb_graph_set_dim (fit->graph, *name, fb_json_int (value.num), NULL);
    g_string_append_printf (changes, "The shape of %s makes %s = %" PRId64 ". ", setter->name,
                            *name, value.num);
  }
  fb_graph_end (fit->graph);
  return fb_graph_check (fit->graph, &fault)
         || fb_fail (error, FB_ERROR_USAGE, "%sThe graph then has an error: %s", changes->str,
                     fault->message);
}

static gboolean
set_dims (FbGraph *graph, JsonObject *dims, GError **error)
{
  FB_JSON_EACH_MEMBER (name, value, dims) {
    g_autofree char *text = fb_json_format (value, FB_JSON_LINE);
    g_autofree char *argument = g_strconcat (name, "=", text, NULL);

    if (!fb_graph_override_dim (graph, argument, error))
      return FALSE;
  }
  return fb_graph_check (graph, error);
}

gboolean
fb_graph_fit (FbGraph *graph, JsonObject *dims, JsonObject *shapes, GError **error)
{
  g_autoptr (GArray) inputs = g_array_new (FALSE, FALSE, sizeof (Input));
  g_autoptr (FbDims) values = fb_dims_new ();
  g_autoptr (GPtrArray) open = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GHashTable) setters = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  Fit fit = { graph, inputs, values, open, setters };

  if (!set_dims (graph, dims, error))
    return FALSE;
  for (const char *const *name = fb_dims_names (fb_graph_get_dims (graph)); *name; name++) {
    FbFraction value;

    if (get_definition (*name, graph) || !fb_dims_get (fb_graph_get_dims (graph), *name, &value))
      continue;
    fb_dims_set (values, *name, value);
    if (!fb_json_get (dims, *name))
      g_ptr_array_add (open, g_strdup (*name));
  }
  g_array_set_clear_func (inputs, input_clear);
  list_inputs (&fit, shapes);
  while (settle_next (&fit))
    continue;
  return check_shapes (&fit, error) && apply (&fit, error);
}
