#include "interop/model/foreign.h"

#include <math.h>
#include <string.h>

#define MAX_PARTS 4096

static void
clear_arg (gpointer arg)
{
  g_clear_pointer (&((FbForeignArg *)arg)->terms, g_ptr_array_unref);
}

FbForeignOp *
fb_foreign_op_new (FbModel *model, const char *name)
{
  FbForeignOp *op = g_new0 (FbForeignOp, 1);

  op->model = model;
  op->name = fb_model_keep (model, g_utf8_make_valid (name, -1));
  op->x = model->dummy;
  op->args = g_array_new (FALSE, FALSE, sizeof (FbForeignArg));
  g_array_set_clear_func (op->args, clear_arg);
  op->results = g_ptr_array_new ();
  return op;
}

void
fb_foreign_op_free (FbForeignOp *op)
{
  g_array_unref (op->args);
  g_ptr_array_unref (op->results);
  g_free (op);
}

static gboolean
is_listed (const char *name, const char *names)
{
  gsize length = strlen (name);

  for (const char *at = names; length && (at = strstr (at, name)); at++)
    if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
      return TRUE;
  return FALSE;
}

static FbForeignArg *
find_arg (FbForeignOp *op, const char *names)
{
  for (FB_IN (FbForeignArg, arg, op->args))
    if (is_listed (arg->name, names))
      return arg;
  return NULL;
}

static FbForeignArg *
read_arg (FbForeignOp *op, const char *names)
{
  FbForeignArg *arg = find_arg (op, names);

  if (arg)
    arg->is_read = TRUE;
  return arg;
}

void
fb_foreign_set (FbForeignOp *op, FbForeignArg arg)
{
  if (arg.term && g_str_equal (arg.name, "x")) {
    op->x = arg.term;
    arg.is_read = TRUE;
  }
  for (FB_IN (FbForeignArg, old, op->args))
    if (g_str_equal (old->name, arg.name)) {
      clear_arg (old);
      *old = arg;
      return;
    }
  g_array_append_val (op->args, arg);
}

const FbForeignRule *
fb_foreign_rule_find (const FbForeignRule *const *tables, const char *name)
{
  for (; *tables; tables++)
    for (const FbForeignRule *rule = *tables; rule->name; rule++)
      if (is_listed (name, rule->name))
        return rule;
  return NULL;
}

void
fb_foreign_translate (FbForeignOp *op)
{
  FbModel *model = op->model;

  g_ptr_array_set_size (op->results, 0);
  if (!op->rule)
    fb_model_refuse (model, "Fuseboard has no such op");
  else if (!model->refusal)
    op->rule->translate (op);
  for (FB_IN (FbForeignArg, arg, op->args))
    if (!arg->is_read)
      fb_model_refuse (model, "its argument %s is not understood", arg->name);
  FB_EACH (FbSym, result, op->results)
    if (result == model->dummy)
      fb_model_refuse (model, "it lacks its operand");
}

static void
wire_foreign (FbSym *draft, FbSym *source)
{
  if (source && source->kind != FB_SYM_EMPTY)
    fb_sym_wire (draft, fb_model_keep (draft->model, g_strdup_printf ("x%d", draft->n_in)), source);
}

FbSym *
fb_foreign_mark (FbForeignOp *op, FbDtype dtype, FbShape shape)
{
  FbModel *model = op->model;
  g_autofree char *reason = g_steal_pointer (&model->refusal);
  FbSym *draft = fb_sym_draft (model, op->name, shape, json_object_new ());

  for (FB_IN (FbForeignArg, arg, op->args)) {
    g_autofree char *name = g_utf8_make_valid (arg->name, -1);

    if (arg->text)
      fb_json_set (draft->attrs, name, fb_json_take_string (g_utf8_make_valid (arg->text, -1)));
    else if (arg->term && arg->term->kind == FB_SYM_LITERAL)
      fb_json_set (draft->attrs, name, fb_sym_literal_to_json (arg->term));
    else
      wire_foreign (draft, arg->term);
    for (guint i = 0; arg->terms && i < arg->terms->len; i++)
      wire_foreign (draft, arg->terms->pdata[i]);
  }
  return fb_sym_finish_foreign (draft, dtype,
                                reason ? reason : "Fuseboard lacks this result of it");
}

gboolean
fb_foreign_has (FbForeignOp *op, const char *name)
{
  return find_arg (op, name) != NULL;
}

void
fb_foreign_ignore (FbForeignOp *op, const char *names)
{
  for (FB_IN (FbForeignArg, arg, op->args))
    arg->is_read |= is_listed (arg->name, names);
}

FbSym *
fb_foreign_find (FbForeignOp *op, const char *names)
{
  const FbForeignArg *arg = read_arg (op, names);

  if (arg && !arg->term)
    return fb_model_refuse (op->model, "its argument %s is not understood", arg->name);
  return arg ? arg->term : NULL;
}

FbSym *
fb_foreign_term (FbForeignOp *op, const char *names)
{
  FbSym *term = fb_foreign_find (op, names);

  return term ? term
              : fb_model_refuse (op->model, "it lacks %.*s", (int)strcspn (names, " "), names);
}

GPtrArray *
fb_foreign_terms (FbForeignOp *op, const char *names)
{
  FbForeignArg *arg = read_arg (op, names);

  if (!arg || !arg->terms) {
    fb_model_refuse (op->model, "it lacks its list of tensors");
    fb_foreign_set (op, (FbForeignArg){ "", .terms = g_ptr_array_new (), .is_read = TRUE });
    for (FB_IN (FbForeignArg, added, op->args))
      if (!*added->name)
        return added->terms;
  }
  return arg ? arg->terms : NULL;
}

const char *
fb_foreign_text (FbForeignOp *op, const char *name, const char *fallback)
{
  const FbForeignArg *arg = read_arg (op, name);

  if (arg && !arg->text)
    fb_model_refuse (op->model, "its argument %s is no text", arg->name);
  return arg && arg->text ? arg->text : fallback;
}

int
fb_foreign_choice (FbForeignOp *op, const char *name, const char *choices)
{
  const char *text = fb_foreign_text (op, name, NULL);
  g_auto (GStrv) each = g_strsplit (choices, " ", -1);

  for (int i = 0; text && each[i]; i++)
    if (g_str_equal (text, each[i]))
      return i;
  if (text)
    fb_model_refuse (op->model, "its %s is \"%s\", which Fuseboard lacks", name, text);
  return 0;
}

/* NULL if it is absent, empty or refused. */
static FbSym *
find_literal (FbForeignOp *op, const char *names)
{
  FbSym *term = fb_foreign_find (op, names);

  if (term)
    term = fb_sym_to_literal (
      term, fb_model_keep (op->model, g_strconcat ("its ", find_arg (op, names)->name, NULL)));
  return term && term->kind == FB_SYM_LITERAL ? term : NULL;
}

FbSymIntList
fb_foreign_sizes (FbForeignOp *op, const char *names)
{
  FbSym *list = find_literal (op, names);

  if (list && !list->cells)
    list = fb_sym_to_literal (fb_sym_cast (list, FB_I64), "a list of whole numbers");
  return list && list->cells ? (FbSymIntList){ (int)fb_sym_count (list), list->cells }
                             : (FbSymIntList){ 0 };
}

const FbSymInt *
fb_foreign_size (FbForeignOp *op, const char *names)
{
  FbSymIntList list = fb_foreign_sizes (op, names);

  if (list.count > 1)
    fb_model_refuse (op->model, "its %s is not one number", find_arg (op, names)->name);
  return list.count ? list.at[0] : NULL;
}

FbShape
fb_foreign_shape (FbForeignOp *op, const char *names)
{
  FbSymIntList list = fb_foreign_sizes (op, names);

  fb_foreign_term (op, names);
  return fb_shape_new (op->model, list.count, list.at);
}

gint64
fb_foreign_int (FbForeignOp *op, const char *names, gint64 fallback)
{
  const FbSymInt *size = fb_foreign_size (op, names);

  return size ? fb_symint_fix (size) : fallback;
}

double
fb_foreign_real (FbForeignOp *op, const char *names, double fallback)
{
  fb_foreign_reals (op, names, 1, &fallback);
  return fallback;
}

static gboolean
check_length (FbForeignOp *op, const char *names, gint64 found, int wanted)
{
  if (found > 1 && found != wanted)
    fb_model_refuse (op->model, "its %s has %d entries, and not %d", find_arg (op, names)->name,
                     (int)found, wanted);
  return found == 1 || (found > 0 && found == wanted);
}

void
fb_foreign_ints (FbForeignOp *op, const char *names, int count, gint64 *values)
{
  FbSymIntList list = fb_foreign_sizes (op, names);

  for (int i = 0; i < count && check_length (op, names, list.count, count); i++)
    values[i] = fb_symint_fix (list.at[list.count == 1 ? 0 : i]);
}

void
fb_foreign_reals (FbForeignOp *op, const char *names, int count, double *values)
{
  const FbSym *list = find_literal (op, names);

  for (int i = 0; list && i < count && check_length (op, names, fb_sym_count (list), count); i++) {
    int at = fb_sym_count (list) == 1 ? 0 : i;

    values[i] = list->reals ? list->reals[at] : (double)fb_symint_fix (list->cells[at]);
  }
}

guint
fb_foreign_axes (FbForeignOp *op, const char *names, int rank)
{
  FbSymIntList list = fb_foreign_sizes (op, names);
  guint axes = 0;

  for (int i = 0; i < list.count; i++)
    axes |= 1U << fb_model_axis (op->model, fb_symint_fix (list.at[i]), rank);
  return axes;
}

void
fb_foreign_give (FbForeignOp *op, FbSym *result)
{
  g_ptr_array_add (op->results, result);
}

void
fb_foreign_give_parts (FbForeignOp *op, gint64 axis, FbSymIntList extents, const FbSymInt *each)
{
  FbModel *model = op->model;
  const FbSymInt *extent = op->x->shape.at[fb_model_axis (model, axis, op->x->shape.rank)];
  const FbSymInt *start = model->zero;
  gint64 count = extents.count;

  if (count == 0 && each && each->value > 0)
    count = fb_symint_fix (fb_symint_plus (fb_symint_div (fb_symint_plus (extent, -1), each), 1));
  if (count < 1 || count > MAX_PARTS)
    fb_model_refuse (model, "a tensor splits into 1 to %d parts", MAX_PARTS);
  for (gint64 i = 0; i < count && !model->refusal; i++) {
    const FbSymInt *part = extents.count   ? extents.at[i]
                           : i + 1 < count ? each
                                           : fb_symint_sub (extent, start);

    fb_foreign_give (op, fb_sym_narrow (op->x, axis, start, part, 1));
    start = fb_symint_add (start, part);
  }
}

FbSym *
fb_foreign_permute (FbForeignOp *op, const char *names)
{
  FbSymIntList list = fb_foreign_sizes (op, names);
  int rank = op->x->shape.rank, perm[FB_MAX_RANK] = { 0 };

  if (list.count != rank || fb_foreign_axes (op, names, rank) != FB_ALL_AXES (op->x))
    return fb_model_refuse (op->model, "its order of axes does not fit a tensor of rank %d", rank);
  for (int i = 0; i < rank; i++)
    perm[i] = fb_model_axis (op->model, list.at[i]->value, rank);
  return fb_sym_transpose (op->x, perm);
}
