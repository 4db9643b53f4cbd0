#include "ir/program.h"

static void
program_clear (gpointer data)
{
  FbProgram *program = data;

  g_ptr_array_unref (program->prims);
  g_ptr_array_unref (program->values);
  g_ptr_array_unref (program->inputs);
  g_ptr_array_unref (program->results);
  g_string_chunk_free (program->strings);
}

FbProgram *
fb_program_ref (const FbProgram *program)
{
  return g_atomic_rc_box_acquire ((FbProgram *)program);
}

void
fb_program_free (FbProgram *program)
{
  g_atomic_rc_box_release_full (program, program_clear);
}

FbDtype
fb_dtype_compute (FbDtype dtype)
{
  return dtype == FB_F64 ? FB_F64 : fb_dtype_is_float (dtype) ? FB_F32 : FB_I64;
}

FbValue *
fb_prim_output (const FbPrim *prim)
{
  for (int slot = 0; slot < prim->n_outputs - 1; slot++)
    if (prim->outputs[slot])
      return prim->outputs[slot];
  return prim->outputs[prim->n_outputs - 1];
}

FbValue *
fb_prim_output_at (const FbPrim *prim, int slot)
{
  return slot < prim->n_outputs ? prim->outputs[slot] : NULL;
}

FbValue *
fb_prim_operand (const FbPrim *prim, int slot)
{
  return slot < prim->n_operands ? prim->operands[slot] : NULL;
}

FbValue *
fb_program_result (const FbProgram *program, guint i)
{
  return ((FbResult *)program->results->pdata[i])->value;
}

const FbStencil *
fb_prim_window (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_POOL || prim->kind == FB_PRIM_POOL_BACKWARD
           ? &prim->params.pool.window
           : &prim->params.conv.window;
}

FbSampling
fb_prim_sampling (const FbPrim *prim, int spatial_axis)
{
  FbFraction origin = prim->params.interpolate.origin[spatial_axis];
  FbFraction step = prim->params.interpolate.step[spatial_axis];
  gint64 unit = 2 * origin.den * fb_fraction (step.den, origin.den).num;
  gint64 half = prim->params.interpolate.mode == FB_SAMPLE_ROUND ? unit / 2 : 0;

  return (FbSampling){ origin.num * (unit / origin.den) + half, step.num * (unit / step.den),
                       unit };
}

static void
append_list (GString *text, const gint64 *list, int n)
{
  for (int i = 0; i < n; i++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, i ? "," : " [", list[i]);
  g_string_append_c (text, ']');
}

static void
append_real (GString *text, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append_printf (text, " %s", g_ascii_dtostr (digits, sizeof digits, value));
}

static void
append_window (GString *text, const FbStencil *window, int n)
{
  const gint64 *lists[] = { window->size, window->stride, window->dilation, window->pre,
                            window->post };

  for (gsize i = 0; i < G_N_ELEMENTS (lists); i++)
    append_list (text, lists[i], n);
}

static void
append_params (GString *text, const FbPrim *prim)
{
  const FbParams *p = &prim->params;
  int spatial = fb_prim_output (prim)->type.rank - 2;

  switch (prim->kind) {
  case FB_PRIM_INPUT:
    g_string_append_printf (text, " align %d", prim->alignment);
    break;
  case FB_PRIM_CONSTANT:
    append_real (text, p->constant.real);
    append_list (text, &p->constant.whole, 1);
    break;
  case FB_PRIM_VIEW:
    append_list (text, &prim->outputs[0]->offset, 1);
    break;
  case FB_PRIM_POINTWISE:
    append_real (text, p->pointwise.p);
    append_real (text, p->pointwise.q);
    break;
  case FB_PRIM_INDEX:
  case FB_PRIM_CONCAT:
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
  case FB_PRIM_SCATTER:
  case FB_PRIM_SORT:
  case FB_PRIM_SCAN:
    g_string_append_printf (text, " axis %d", p->axis);
    if (p->rule || p->adds || p->descending)
      append_list (text, (gint64[]){ p->rule, p->ignored, p->adds, p->descending }, 4);
    break;
  case FB_PRIM_BITCAST:
    break;
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
    g_string_append_printf (text, " axes %#x %d %d", p->row.axes, p->row.mode, p->row.centered);
    append_real (text, p->row.epsilon);
    g_string_append (text, p->row.per_channel ? " per channel" : "");
    break;
  case FB_PRIM_MATMUL:
    append_real (text, p->padding_value);
    break;
  case FB_PRIM_ATTENTION_BACKWARD:
    append_real (text, p->attention.value_scale);
    G_GNUC_FALLTHROUGH;
  case FB_PRIM_ATTENTION:
    append_real (text, p->attention.scale);
    append_real (text, p->attention.softcap);
    append_real (text, p->attention.masked_score);
    append_list (
      text,
      (gint64[]){ p->attention.band.first, p->attention.band.last, p->attention.band.from_end }, 3);
    g_string_append_printf (text, " %s", fb_dtype_name (p->attention.weights));
    break;
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_GROUPED_WEIGHTS:
  case FB_PRIM_ROUTING:
    append_list (text, (gint64[]){ p->grouped.mode, p->grouped.top_k }, 2);
    break;
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONV_WEIGHTS:
    append_window (text, &p->conv.window, spatial);
    append_list (text, &p->conv.groups, 1);
    break;
  case FB_PRIM_POOL:
  case FB_PRIM_POOL_BACKWARD:
    append_window (text, &p->pool.window, spatial);
    append_list (text, (gint64[]){ p->pool.mode, p->pool.padding }, 2);
    break;
  case FB_PRIM_INTERPOLATE:
    g_string_append_printf (text, " %d", p->interpolate.mode);
    for (int i = 0; i < spatial; i++) {
      FbFraction origin = p->interpolate.origin[i], step = p->interpolate.step[i];

      append_list (text, (gint64[]){ origin.num, origin.den, step.num, step.den }, 4);
    }
    break;
  }
}

char *
fb_program_format (const FbProgram *program)
{
  GString *text = g_string_new (NULL);
  gboolean has_product = FALSE;

  FB_EACH (FbPrim, prim, program->prims) {
    g_string_append_printf (text, "%s %s", fb_prim_name (prim), fb_dtype_name (prim->compute));
    for (int i = 0; i < prim->n_operands; i++)
      if (prim->operands[i])
        g_string_append_printf (text, " %d=v%u", i, prim->operands[i]->id);
    append_params (text, prim);
    for (int i = 0; i < prim->n_outputs; i++) {
      const FbValue *value = prim->outputs[i];

      if (!value)
        continue;
      g_string_append_printf (text, " -> %d=v%u %s%s", i, value->id,
                              fb_dtype_name (value->type.dtype), value->rounded ? "!" : "");
      append_list (text, value->type.shape, value->type.rank);
      append_list (text, value->type.strides, value->type.rank);
    }
    g_string_append_c (text, '\n');
    has_product |= fb_prim_multiplies (prim) || fb_prim_is_attention (prim);
  }
  FB_EACH (FbResult, result, program->results)
    g_string_append_printf (text, "result v%u\n", result->value->id);
  if (has_product && program->tf32)
    g_string_append (text, "tf32\n");
  return g_string_free (text, FALSE);
}
