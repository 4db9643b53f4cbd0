#include "base/text.h"
#include "ops/values.h"
#include "tensor/file.h"

enum { NORMAL, UNIFORM, CONSTANT, RANGE, VALUES, FROM_FILE, N_FORMS };

#define SEED_KEY                                                                                   \
  {                                                                                                \
    "seed", FB_ATTR_WHOLE, "Inputs with one seed draw the same numbers.",                          \
      .unset = "the input's flat name"                                                             \
  }

const FbFillForm fb_fill_forms[] = {
  { "normal", "Random, from a normal distribution. The default for floats.",
    FB_ATTRS ({ "mean", FB_ATTR_REAL, "The mean.", "0" },
              { "std", FB_ATTR_REAL, "The standard deviation.", "1" }, SEED_KEY) },
  { "uniform", "Random, evenly spread. The default for integers and bool.",
    FB_ATTRS ({ "low", FB_ATTR_REAL, "The least value.", "0" },
              { "high", FB_ATTR_REAL, "Values stay below this.",
                .unset = "1 for floats, 10 for integers, 2 for bool" },
              SEED_KEY) },
  { "constant", "One value everywhere.",
    FB_ATTRS ({ "value", FB_ATTR_VALUES, "The value.", .required = TRUE }) },
  { "range", "Counts up in row-major order. Integers round down.",
    FB_ATTRS ({ "start", FB_ATTR_FRACTIONS, "The first value.", "0" },
              { "step", FB_ATTR_FRACTIONS, "\"T/E\" gives even offsets for E experts.", "1" }) },
  { "values", "Written out.",
    FB_ATTRS ({ "values", FB_ATTR_VALUES, "A flat or a nested list.", .required = TRUE }) },
  { "file", "Loaded from a .npy, .npz, .safetensors, PNG or JPEG file.",
    FB_ATTRS ({ "path", FB_ATTR_PATH, "Relative to the graph file.", .required = TRUE },
              { "key", FB_ATTR_TEXT, "Which tensor of an archive.",
                .unset = "its only one, or the input's flat name" }) },
  { NULL },
};

static gboolean
read_form (FbCall *call, JsonObject *object, int *form)
{
  const char *kind = fb_json_get_string (object, fb_json_find_key (object, "kind"), NULL);
  const char *names[N_FORMS];

  for (*form = 0; *form < N_FORMS; (*form)++) {
    names[*form] = fb_fill_forms[*form].name;
    if (kind && g_ascii_strcasecmp (kind, names[*form]) == 0)
      return TRUE;
  }

  const char *list = fb_keep (call, fb_format_list (names, N_FORMS, "or"));
  if (!kind)
    return fb_refuse_attr (call, "fill", fb_say (call, "Choose %s.", list),
                           "the fill needs a kind.");
  return fb_refuse_attr (
    call, "fill", fb_say (call, "Did you mean %s?", fb_nearest_name (kind, names, N_FORMS)),
    "the fill's kind is \"%s\", but must be %s.", fb_keep (call, fb_format_excerpt (kind)), list);
}

static const char *
say_real (FbCall *call, double value)
{
  return fb_keep (call, fb_format_real (value, 15));
}

static gboolean
read_normal (FbCall *call, const FbArg *args, FbFill *fill)
{
  *fill = (FbFill){ FB_FILL_NORMAL, args[0].real, args[1].real };
  if (isfinite (fill->a) && isfinite (fill->b) && fill->b >= 0)
    return TRUE;
  return fb_refuse_attr (call, "fill", "Both must be finite, and std not negative.",
                         "a normal fill cannot have the mean %s and the std %s.",
                         say_real (call, fill->a), say_real (call, fill->b));
}

static gboolean
read_uniform (FbCall *call, const FbArg *args, FbDtype dtype, FbFill *fill)
{
  gboolean real = fb_dtype_is_float (dtype);
  double usual = real ? 1 : dtype == FB_BOOL ? 2 : 10;

  *fill = (FbFill){ FB_FILL_UNIFORM, args[0].real, args[1].written ? args[1].real : usual };
  if (isfinite (fill->b - fill->a) && (real ? fill->a : ceil (fill->a)) < fill->b)
    return TRUE;
  return fb_refuse_attr (call, "fill",
                         "Both must be finite, and high, which is left out, above low.",
                         "a uniform fill cannot draw %s from %s to below %s.",
                         fb_dtype_name (dtype), say_real (call, fill->a), say_real (call, fill->b));
}

static gboolean
read_range (FbCall *call, const FbArg *args, FbFill *fill)
{
  *fill = (FbFill){ FB_FILL_RANGE, .start = args[0].list[0], .step = args[1].list[0] };
  return (args[0].count == 1 && args[1].count == 1)
         || fb_refuse_attr (call, "fill", "For a list, use the kind values.",
                            "a range's start and step are one number each.");
}

/* The values of the graph's dimensions that would give the input the shape @found, or NULL. Those
 * that it has already are left out. */
static FbDims *
fit_dimensions (FbCall *call, const FbType *found, const FbType *type)
{
  JsonArray *written = fb_json_as_array (fb_arg (call, "shape")->json);
  g_autoptr (FbDims) changed = fb_dims_new (), all = fb_dims_new_within (call->node->dims);
  gint64 extent;

  if (g_strcmp0 (call->node->prefix, "") != 0 || found->rank != type->rank
      || (int)fb_json_length (written) != type->rank)
    return NULL;
  for (int axis = 0; axis < type->rank; axis++) {
    const char *name = fb_json_as_string (fb_json_at (written, axis), "");

    if (found->shape[axis] != type->shape[axis] && fb_dims_get (all, name, &(FbFraction){ 0 })) {
      fb_dims_set (changed, name, (FbFraction){ found->shape[axis], 1 });
      fb_dims_set (all, name, (FbFraction){ found->shape[axis], 1 });
    }
  }
  for (int axis = 0; axis < type->rank; axis++)
    if (!fb_expr_read_whole (fb_json_at (written, axis), all, &extent, NULL)
        || extent != found->shape[axis])
      return NULL;
  return g_steal_pointer (&changed);
}

/* "B to 3 and S to 20". */
static char *
format_dimensions (const FbDims *dims)
{
  g_autoptr (GPtrArray) parts = g_ptr_array_new_with_free_func (g_free);
  FbFraction value;

  for (const char *const *name = fb_dims_names (dims); *name && fb_dims_get (dims, *name, &value);
       name++)
    g_ptr_array_add (parts, g_strdup_printf ("%s to %" PRId64, *name, value.num));

  return fb_format_list ((const char **)parts->pdata, (int)parts->len, "and");
}

static gboolean
refuse_shape (FbCall *call, const char *source, const FbType *found, const FbType *type)
{
  g_autoptr (FbDims) dims = fit_dimensions (call, found, type);
  g_autofree char *values = dims ? format_dimensions (dims) : NULL;
  gboolean are_several = dims && fb_dims_names (dims)[1];
  /* A button has room for one name. */
  const char *label = are_several ? "Set the dimensions"
                      : values    ? fb_say (call, "Set %s", values)
                                  : NULL;
  FbFraction value;

  fb_refuse_attr (call, "fill",
                  label ? fb_say (call, "Set the dimension%s %s?", are_several ? "s" : "", values)
                        : fb_say (call, "Set the shape to %s?", fb_say_shape (call, found)),
                  "%s %s, but the input is %s.", source, fb_say_shape (call, found),
                  fb_say_shape (call, type));
  if (!dims)
    return fb_offer_attr (call, "shape", fb_json_ints (found->shape, found->rank));
  for (const char *const *name = fb_dims_names (dims); *name && fb_dims_get (dims, *name, &value);
       name++)
    fb_offer_dimension (call, label, *name, value.num);
  return FALSE;
}

static gboolean
read_values (FbCall *call, int form, JsonNode *json, FbType *type, FbFill *fill)
{
  FbType found;

  if (!fb_values_measure (call, "fill", json, &found))
    return FALSE;
  if (form == CONSTANT && fb_type_count (&found) > 1)
    return fb_refuse_attr (call, "fill", "For a list, use the kind values.",
                           "a constant fill has one value, but this has %" PRId64 ".",
                           fb_type_count (&found));
  if (form == VALUES && type->rank == 0)
    *type = fb_type (type->dtype, found.rank, found.shape);
  if (form == VALUES
      && !(found.rank == 1 ? found.shape[0] == fb_type_count (type)
                           : fb_tensor_file_fits (&found, type)))
    return refuse_shape (call, "the fill's values are", &found, type);
  if (!fill)
    return TRUE;
  *fill = (FbFill){ FB_FILL_VALUES, .values = fb_values_load (call, json, &found) };
  return fill->values != NULL;
}

static const char *
say_flat_name (FbCall *call)
{
  const FbOpNode *node = call->node;

  return fb_keep (
    call, g_strdelimit (g_strconcat (node->prefix ? node->prefix : "", node->id, NULL), "/", '.'));
}

static gboolean
holds_several (const char *path)
{
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, NULL);

  return entries && entries->len > 1;
}

static gboolean
read_file (FbCall *call, const FbArg *args, FbType *type, FbFill *fill)
{
  const char *path = args[0].text, *key = args[1].text ? args[1].text : say_flat_name (call);
  g_autoptr (GError) error = NULL;
  FbTensorEntry entry = { 0 };

  *fill = (FbFill){ FB_FILL_FILE, .path = g_canonicalize_filename (path, call->node->directory) };
  if (!fb_tensor_file_find (fill->path, key, type, &entry, &error) && !args[1].text) {
    if (holds_several (fill->path))
      return fb_refuse_attr (call, "fill", "Give the fill a key, or rename the input.", "fill: %s.",
                             error->message);
    key = NULL;
    g_clear_error (&error);
    fb_tensor_file_find (fill->path, key, type, &entry, &error);
  }
  if (error)
    return fb_refuse_value (call, "fill", error);

  FbType found = entry.type;
  fill->entry = g_strdup (key);
  if (!fb_arg (call, "dtype")->written)
    type->dtype = found.dtype;
  if (type->rank == 0)
    *type = fb_type (type->dtype, found.rank, found.shape);
  return fb_tensor_file_fits (&found, type)
         || refuse_shape (
           call, key ? fb_say (call, "%s in %s is", key, path) : fb_say (call, "%s is", path),
           &found, type);
}

gboolean
fb_fill_read (FbCall *call, FbType *type, FbFill *fill)
{
  static const char *const owners[] = { "a normal fill", "a uniform fill", "a constant fill",
                                        "a range fill",  "a values fill",  "a file fill" };
  JsonObject *object = fb_json_as_object (fb_arg (call, "fill")->json);
  int form = fb_dtype_is_float (type->dtype) ? NORMAL : UNIFORM;
  g_auto (FbFill) unwanted = { 0 };
  FbFill *to = fill ? fill : &unwanted;
  FbArg args[3] = { 0 };

  if ((object && !read_form (call, object, &form))
      || !fb_args_read (call, fb_fill_forms[form].keys, object, owners[form], "fill", args))
    return FALSE;
  if (form == CONSTANT || form == VALUES)
    return read_values (call, form, args[0].json, type, fill);
  if (form == RANGE)
    return read_range (call, args, to);
  if (form == FROM_FILE)
    return read_file (call, args, type, to);
  if (!(form == NORMAL ? read_normal (call, args, to) : read_uniform (call, args, type->dtype, to)))
    return FALSE;
  if (fill)
    fb_fill_seed (fill, call->node->seed, args[2].written ? &args[2].whole : NULL,
                  say_flat_name (call));
  return TRUE;
}

FbValue *
fb_draw_kept (FbCall *call, FbBuilder *b, const FbType *like, double p)
{
  const FbArg *seed = fb_arg (call, "seed");
  FbType type = fb_type (FB_F32, like->rank, like->shape);
  FbFill fill = { FB_FILL_UNIFORM, 0, 1 };

  fb_fill_seed (&fill, call->node->seed, seed->written ? &seed->whole : NULL, say_flat_name (call));
  FbValue *draws = fb_input (b, &type, &fill);
  /* They never change, so the mask is prepared, and a run reads one byte for each cell. */
  draws->prim->is_weight = TRUE;
  return fb_binary (b, FB_FN_GE, draws, fb_real (b, FB_F32, p));
}
