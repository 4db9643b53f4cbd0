/* Einstein sums, as transposes and matrix products from left to right. */
#include "interop/model/build.h"

#include <string.h>

/* A term and a letter for each axis. The axes of an ellipsis are the digits up to 7. */
typedef struct {
  FbSym *term;
  char axes[2 * FB_MAX_RANK + 1];
} Operand;

static const char digits[] = "01234567";

static gboolean
read_axes (const char *text, int n_unnamed, char *axes)
{
  const char *dots = strstr (text, "...");
  g_autoptr (GString) all = g_string_new (text);

  if (dots && n_unnamed >= 0 && n_unnamed <= FB_MAX_RANK) {
    g_string_erase (all, dots - text, 3);
    g_string_insert (all, dots - text, digits + FB_MAX_RANK - n_unnamed);
  }
  for (const char *at = all->str; *at; at++)
    if (!g_ascii_isalpha (*at) && !(dots && strchr (digits, *at)))
      return FALSE;
  return g_strlcpy (axes, all->str, FB_MAX_RANK + 1) <= FB_MAX_RANK;
}

static void
drop_axis (Operand *x, int axis)
{
  memmove (x->axes + axis, x->axes + axis + 1, strlen (x->axes + axis));
}

/* Takes diagonals, and sums over the axes that @needed lacks. */
static void
reduce_alone (Operand *x, const char *needed)
{
  for (int i = (int)strlen (x->axes) - 1; i >= 0; i--) {
    FbModel *model = x->term->model;
    int first = (int)(strchr (x->axes, x->axes[i]) - x->axes);

    if (first < i)
      x->term = fb_sym_select (fb_sym_binary ("eq", fb_sym_positions (model, x->term->shape, i),
                                              fb_sym_positions (model, x->term->shape, first)),
                               x->term, fb_sym_whole (model, 0));
    if (first < i || !strchr (needed, x->axes[i])) {
      x->term = fb_sym_reduce (x->term, "sum", 1U << i, FALSE);
      drop_axis (x, i);
    }
  }
}

/* @order has the letters of @x, each once. */
static FbSym *
arrange (const Operand *x, const char *order)
{
  int perm[FB_MAX_RANK] = { 0 };

  for (int i = 0; order[i]; i++)
    perm[i] = (int)(strchr (x->axes, order[i]) - x->axes);
  return fb_sym_transpose (x->term, perm);
}

/* Merges the axes behind the first @n_batch into two, the first of which takes @n_rows. */
static FbSym *
as_matrices (FbSym *x, int n_batch, int n_rows)
{
  FbModel *model = x->model;
  const FbSymInt *sides[] = { fb_shape_product (model, x->shape, n_batch, n_batch + n_rows),
                              fb_shape_product (model, x->shape, n_batch + n_rows, FB_MAX_RANK) };

  return fb_sym_reshape (x, fb_shape_splice (model, x->shape, n_batch, FB_MAX_RANK, 2, sides));
}

static void
append (char *axes, char axis)
{
  axes[strlen (axes)] = axis;
}

static Operand
contract (const Operand *a, const Operand *b, const char *needed)
{
  FbModel *model = a->term->model;
  char batch[FB_MAX_RANK + 1] = "", rows[FB_MAX_RANK + 1] = "", inner[FB_MAX_RANK + 1] = "",
                           columns[FB_MAX_RANK + 1] = "";

  for (const char *at = a->axes; *at; at++)
    append (!strchr (b->axes, *at) ? rows : strchr (needed, *at) ? batch : inner, *at);
  for (const char *at = b->axes; *at; at++)
    if (!strchr (a->axes, *at))
      append (columns, *at);

  g_autofree char *of_a = g_strconcat (batch, rows, inner, NULL);
  g_autofree char *of_b = g_strconcat (batch, inner, columns, NULL);
  int n_batch = (int)strlen (batch), n_rows = (int)strlen (rows), n_inner = (int)strlen (inner);
  FbSym *left = arrange (a, of_a), *right = arrange (b, of_b);
  FbSym *x = as_matrices (left, n_batch, n_rows), *y = as_matrices (right, n_batch, n_inner);
  FbSym *product = n_inner ? fb_sym_matmul (x, y) : fb_sym_binary ("mul", x, y);
  FbShape shape =
    fb_shape_splice (model, product->shape, n_batch, 2, n_rows, left->shape.at + n_batch);
  Operand result = { fb_sym_reshape (
    product, fb_shape_splice (model, shape, shape.rank, 0, (int)strlen (columns),
                              right->shape.at + n_batch + n_inner)) };

  g_snprintf (result.axes, sizeof result.axes, "%s%s%s", batch, rows, columns);
  return result;
}

/* Without an arrow: the ellipsis, and then the letters that stand once, in order. */
static char *
imply_result (const char *equation)
{
  GString *result = g_string_new ("...");

  for (int letter = 'A'; letter <= 'z'; letter++)
    if (g_ascii_isalpha (letter) && strchr (equation, letter)
        && strchr (equation, letter) == strrchr (equation, letter))
      g_string_append_c (result, (char)letter);
  return g_string_free (result, FALSE);
}

FbSym *
fb_sym_einsum (FbModel *model, const char *equation, FbSym *const *operands, int count)
{
  g_autoptr (GString) bare = g_string_new (equation);
  g_string_replace (bare, " ", "", 0);
  g_auto (GStrv) sides = g_strsplit (bare->str, "->", 2);
  g_auto (GStrv) parts = g_strsplit (sides[0] ? sides[0] : "", ",", -1);
  g_autofree Operand *x = g_new0 (Operand, count + 1);
  gboolean ok = count > 0 && (int)g_strv_length (parts) == count;
  char result[FB_MAX_RANK + 1] = "";
  int n_unnamed = 0;

  for (int i = 0; ok && i < count; i++) {
    int rank = operands[i]->shape.rank, own = rank - ((int)strlen (parts[i]) - 3);

    x[i].term = operands[i];
    ok = read_axes (parts[i], own, x[i].axes) && (int)strlen (x[i].axes) == rank;
    if (strstr (parts[i], "..."))
      n_unnamed = MAX (n_unnamed, own);
  }

  g_autofree char *wanted = !ok                        ? NULL
                            : strstr (bare->str, "->") ? g_strdup (sides[1])
                                                       : imply_result (bare->str);
  if (!ok || !read_axes (wanted, n_unnamed, result))
    return fb_model_refuse (model, "the equation \"%s\" does not fit its operands", equation);

  Operand sum = x[0];
  for (int i = 1; i < count && !model->refusal; i++) {
    g_autoptr (GString) later = g_string_new (result);

    for (int j = i + 1; j < count; j++)
      g_string_append (later, x[j].axes);

    g_autofree char *for_sum = g_strconcat (later->str, x[i].axes, NULL);
    g_autofree char *for_next = g_strconcat (later->str, sum.axes, NULL);
    reduce_alone (&sum, for_sum);
    reduce_alone (&x[i], for_next);
    if (!model->refusal)
      sum = contract (&sum, &x[i], later->str);
  }
  if (model->refusal)
    return model->dummy;
  reduce_alone (&sum, result);
  if (strlen (sum.axes) != strlen (result) || strspn (result, sum.axes) != strlen (result))
    return fb_model_refuse (model, "the equation \"%s\" has a result that no operand gives",
                            equation);
  return arrange (&sum, result);
}
