/* Working out a constant term on the CPU, by the same expansions as a run. */
#include "interop/model/private.h"

#include "cpu/cpu.h"

#include <string.h>

#define MAX_ELEMENTS ((gint64)1 << 24)
#define MAX_TERMS 4096

typedef struct {
  FbValue *outputs[FB_MAX_OUTPUTS];
} Values;

static int
compare_ids (gconstpointer a, gconstpointer b)
{
  return (int)(*(FbSym *const *)a)->id - (int)(*(FbSym *const *)b)->id;
}

static gboolean
settle (const FbSymInt *size, gboolean may_fix)
{
  if (may_fix && size)
    fb_symint_fix (size);
  return may_fix || !size || size->is_fixed;
}

static gboolean
can_evaluate (const FbSym *term, gboolean may_fix)
{
  gboolean ok = fb_sym_count (term) <= MAX_ELEMENTS && term->kind != FB_SYM_EMPTY;

  for (int i = 0; ok && i < term->shape.rank; i++)
    ok = settle (term->shape.at[i], may_fix) && settle (term->start[i], may_fix);
  for (gint64 i = 0; ok && term->cells && i < fb_sym_count (term); i++)
    ok = settle (term->cells[i], may_fix);
  return ok;
}

static FbValue *
build_source (FbBuilder *b, const FbSym *term, const FbType *type)
{
  g_auto (FbFill) fill = { FB_FILL_VALUES };

  if (term->kind == FB_SYM_STORED) {
    fill.values = fb_stored_load (&term->stored, NULL);
  } else {
    FbType wide = fb_type (term->cells ? FB_I64 : FB_F64, type->rank, type->shape);

    fill.values = fb_tensor_new (&wide, NULL);
    for (gint64 i = 0; fill.values && i < fb_sym_count (term); i++)
      memcpy (fill.values->data + 8 * i,
              term->cells ? (const void *)&term->cells[i]->value : &term->reals[i], 8);
  }
  return fill.values ? fb_input (b, type, &fill) : NULL;
}

/* @type is that which its reader was inferred with. */
static FbValue *
value_of (FbBuilder *b, GHashTable *built, const FbSym *term, const FbType *type)
{
  if (term->n_in == 0)
    return build_source (b, term, type);

  const FbSym *node = term->kind == FB_SYM_PORT ? term->in[0] : term;
  const Values *values = g_hash_table_lookup (built, node);
  FbValue *value =
    values->outputs[node == term ? 0 : fb_port_find (fb_op_find (node->op)->outputs, term->name)];

  return fb_arrange (b, value, type);
}

static gboolean
build_node (FbBuilder *b, GHashTable *built, const FbSym *node)
{
  g_autoptr (GArray) operands = g_array_new (FALSE, TRUE, sizeof (FbOperand));
  Values *values = g_hash_table_lookup (built, node);
  FbOpNode described;

  if (!fb_sym_describe (node, operands, &described))
    return FALSE;

  g_autofree FbValue **inputs =
    g_new0 (FbValue *, MAX (described.n_inputs, fb_port_count (described.op->inputs)) + 1);
  for (int i = 0; i < node->n_in; i++) {
    int slot = fb_port_find (described.op->inputs, node->ports[i]);

    if (!(inputs[slot] = value_of (b, built, node->in[i], &described.inputs[slot].type)))
      return FALSE;
  }
  return fb_op_expand (&described, b, inputs, values->outputs, NULL);
}

FbTensor *
fb_sym_evaluate (FbSym *term, gboolean may_fix)
{
  if (term->varies || term->model->refusal)
    return NULL;

  g_autoptr (GHashTable) built = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GPtrArray) cone = g_ptr_array_new ();
  gint64 work = 0;

  g_ptr_array_add (cone, term);
  g_hash_table_insert (built, term, g_new0 (Values, 1));
  for (guint i = 0; i < cone->len; i++) {
    const FbSym *next = cone->pdata[i];

    if (i == MAX_TERMS || !can_evaluate (next, may_fix)
        || (work += fb_sym_count (next)) > 4 * MAX_ELEMENTS)
      return NULL;
    for (int j = 0; j < next->n_in; j++)
      if (!g_hash_table_contains (built, next->in[j])) {
        g_hash_table_insert (built, next->in[j], g_new0 (Values, 1));
        g_ptr_array_add (cone, next->in[j]);
      }
  }
  g_ptr_array_sort (cone, compare_ids);

  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbType type = fb_shape_to_type (term->shape, term->dtype);

  fb_builder_set_node (b, "constant");
  FB_EACH (FbSym, node, cone)
    if (node->kind == FB_SYM_NODE && !build_node (b, built, node))
      return NULL;

  FbValue *result = value_of (b, built, term, &type);
  if (!result)
    return NULL;
  fb_builder_add_result (b, "constant", result);

  g_autoptr (FbProgram) program = fb_builder_finish (b, FALSE);
  g_autoptr (GPtrArray) results = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  return results ? g_ptr_array_steal_index (results, 0) : NULL;
}
