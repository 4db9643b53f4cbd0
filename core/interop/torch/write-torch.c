#include "interop/torch/torch-blocks.h"
#include "interop/torch/torch-term.h"

char *
fb_torch_heading (const FbExporter *exporter, const char *text)
{
  JsonObject *header = fb_graph_get_header (exporter->request->graph);
  const char *title = fb_json_get_string (header, "title", "");
  const char *note = fb_json_get_string (header, "note", "");
  GString *out = g_string_new (NULL);

  g_string_append_printf (out,
                          "\"\"\"%s\n\nWritten by Fuseboard " FB_VERSION
                          ". As a script it runs on made-up inputs, or with --inputs on those\n"
                          "that `fuseboard export --save-inputs` wrote. With --save it keeps the "
                          "outputs.\n\"\"\"\n%s",
                          text, *title || *note ? "\n" : "");
  fb_code_comment (out, "# ", "%s", title);
  fb_code_comment (out, "# ", "%s", note);
  return g_string_free (out, FALSE);
}

/* @x * @scale + @shift, without the parts that do nothing. */
static FbTerm
scaled (GStringChunk *strings, FbTerm x, double scale, double shift)
{
  if (scale != 1)
    x = fb_term_format (strings, FB_BINDS_PRODUCT, x.dtype, "%s * %s", x.text,
                        fb_term_real (strings, scale));
  if (shift != 0)
    x = fb_term_format (strings, FB_BINDS_SUM, x.dtype, "%s %c %s", x.text, shift < 0 ? '-' : '+',
                        fb_term_real (strings, fabs (shift)));
  return x;
}

static FbTerm
make_range (GStringChunk *strings, const FbFill *fill, const FbType *type, const char *shape)
{
  gboolean is_float = fb_dtype_is_float (type->dtype);
  FbTerm x = fb_term_format (strings, FB_BINDS_ATOM, is_float ? FB_F64 : FB_I64,
                             "torch.arange(%" G_GINT64_FORMAT "%s).reshape(%s)",
                             fb_type_count (type), is_float ? ", dtype=torch.float64" : "", shape);
  if (is_float)
    return scaled (strings, x, fb_fraction_to_double (fill->step),
                   fb_fraction_to_double (fill->start));

  /* Over one denominator, so that it rounds down exactly. */
  gint64 divisor = fill->start.den * fill->step.den;
  x = fb_term_format (strings, FB_BINDS_PRODUCT, x.dtype, "%s * %" G_GINT64_FORMAT, x.text,
                      fill->step.num * fill->start.den);
  if (fill->start.num != 0)
    x = fb_term_format (strings, FB_BINDS_ATOM, x.dtype, "(%s + %" G_GINT64_FORMAT ")", x.text,
                        fill->start.num * fill->step.den);
  return divisor == 1 ? x
                      : fb_term_format (strings, FB_BINDS_PRODUCT, x.dtype,
                                        "%s // %" G_GINT64_FORMAT, x.text, divisor);
}

static FbTerm
make_values (GStringChunk *strings, const FbTensor *values, FbDtype dtype, const char *shape)
{
  gboolean is_float = fb_dtype_is_float (values->type.dtype);
  FbDtype wide = !is_float ? FB_I64 : dtype == FB_F64 ? FB_F64 : FB_F32;
  const char *precision = wide == FB_F64 ? ", dtype=torch.float64" : "";
  g_autoptr (GPtrArray) items = fb_code_list ();
  for (gint64 i = 0; i < fb_type_count (&values->type); i++)
    g_ptr_array_add (
      items, is_float ? fb_code_real (FB_NAMES_PYTHON, fb_tensor_get (values, i))
                      : g_strdup_printf ("%" G_GINT64_FORMAT, fb_tensor_get_int (values, i)));
  if (items->len == 1)
    return fb_term_format (strings, FB_BINDS_ATOM, wide, "torch.full(%s, %s%s)", shape,
                           (char *)items->pdata[0], precision);

  g_autoptr (GString) list = g_string_new (NULL);
  fb_code_call (list, 8, "torch.tensor([", items, "]");
  return fb_term_format (strings, FB_BINDS_ATOM, wide, "%s%s).reshape(%s)", g_strstrip (list->str),
                         precision, shape);
}

static FbTerm
make_input (GStringChunk *strings, const FbFill *fill, const FbType *type)
{
  g_autofree char *shape = fb_code_ints ("()", type->shape, type->rank);
  switch (fill->kind) {
  case FB_FILL_NORMAL:
    return scaled (strings,
                   fb_term_format (strings, FB_BINDS_ATOM, FB_F32, "torch.randn(%s)", shape),
                   fill->b, fill->a);
  case FB_FILL_UNIFORM:
    if (!fb_dtype_is_float (type->dtype))
      return fb_term_format (strings, FB_BINDS_ATOM, FB_I64, "torch.randint(%.0f, %.0f, %s)",
                             ceil (fill->a), ceil (fill->b), shape);
    return scaled (strings,
                   fb_term_format (strings, FB_BINDS_ATOM, FB_F32, "torch.rand(%s)", shape),
                   fill->b - fill->a, fill->a);
  case FB_FILL_RANGE:
    return make_range (strings, fill, type, shape);
  case FB_FILL_VALUES:
    return make_values (strings, fill->values, type->dtype, shape);
  default:
    return fb_term_format (strings, FB_BINDS_ATOM, FB_F32, "torch.rand(%s)", shape);
  }
}

void
fb_torch_write_inputs (const FbExporter *exporter, GString *out, GPtrArray *sources)
{
  g_autoptr (GStringChunk) strings = g_string_chunk_new (1024);
  g_autoptr (FbNames) keys = fb_names_new (FB_NAMES_TEXT);

  g_string_append (out, "\n\ndef make_inputs():\n    return {\n");
  FB_EACH (FbValue, source, sources) {
    g_auto (FbFill) fill = { 0 };
    g_autofree char *name = fb_exporter_value_name (exporter, source);
    g_autofree char *key = fb_code_quote (fb_names_claim (keys, name));

    fb_exporter_fill (source, &fill);
    if (fill.kind == FB_FILL_FILE) {
      g_autofree char *file = g_filename_display_basename (fill.path);
      fb_code_comment (out, "        # ", "Stands in for %s. Use --inputs for the real values.",
                       file);
    }
    FbTerm made = make_input (strings, &fill, &source->type);
    g_string_append_printf (out, "        %s: %s,\n", key,
                            fb_term_convert (strings, made, source->type.dtype).text);
  }
  g_string_append (out, "    }\n");
}

static void
write_flat (const FbExporter *self, GString *code, GPtrArray *inputs)
{
  g_autoptr (FbTorch) torch = fb_torch_new (self);

  g_ptr_array_extend (inputs, self->program->inputs, NULL, NULL);
  fb_torch_begin_function (torch, code, "run", inputs);
  fb_torch_write (torch, self->program->prims, NULL);
  fb_torch_end_function (torch, code, inputs);
}

gboolean
fb_write_torch (FbExporter *self, GError **error)
{
  g_autoptr (GString) code = g_string_new (NULL);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new ();

  (self->document == self->request->graph ? write_flat : fb_torch_write_blocks) (self, code,
                                                                                 inputs);
  fb_torch_write_inputs (self, code, inputs);

  g_autofree char *heading =
    fb_torch_heading (self, "A graph as a PyTorch function, run(), for PyTorch 2.5 or later.");
  fb_exporter_add_file (self, fb_code_assemble_python (heading, code->str));
  return TRUE;
}
