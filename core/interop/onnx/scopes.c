/* The module tree, from what exporters leave on each node. */
#include "interop/onnx/private.h"

#include <string.h>

/* Python's list "['', 'model', 'model.norm', 'mul_3']" has its entries at the odd places. */
static GStrv
split_list (const FbOnnxNode *node, const char *key)
{
  return g_strsplit (
    FB_ONNX_TEXT (fb_onnx_find_pair (node->metadata_props, node->n_metadata_props, key)), "'", 128);
}

/* TorchScript's "/layer1/layer1.0/conv1/Conv": an entry of a list repeats the list's name. */
static FbModuleCall *
follow_name (FbModel *model, FbModuleCall *scope, const char *name)
{
  g_auto (GStrv) parts = g_strsplit (name, "/", 64);
  const char *last = "";

  for (char **part = parts; *part && part[1]; part++) {
    gboolean continues = *last && g_str_has_prefix (*part, last) && (*part)[strlen (last)] == '.';
    g_autofree char *path = continues
                              ? g_strconcat (scope->path, *part + strlen (last), NULL)
                              : g_strconcat (scope->path, *scope->path ? "." : "", *part, NULL);

    if (**part)
      scope = fb_module_call_enter (model, scope, *part, path, NULL);
    last = *part;
  }
  return scope;
}

FbModuleCall *
fb_onnx_find_scope (FbModel *model, FbModuleCall *outer, const FbOnnxNode *node)
{
  g_auto (GStrv) paths = split_list (node, "pkg.torch.onnx.name_scopes");
  g_auto (GStrv) classes = split_list (node, "pkg.torch.onnx.class_hierarchy");
  const char *name = FB_ONNX_TEXT (node->name);
  guint count = g_strv_length (paths), n_classes = g_strv_length (classes);
  FbModuleCall *scope = model->root;

  for (guint i = 1; i + 2 < count; i += 2)
    scope =
      fb_module_call_enter (model, scope, paths[i], paths[i], i < n_classes ? classes[i] : NULL);
  if (count > 0)
    return scope;
  /* The optimiser's own nodes have no metadata, and stand where those that they replace stood. */
  if (g_str_has_prefix (name, "node_"))
    return model->scope;
  if (strchr (name, '/'))
    return follow_name (model, *name == '/' ? model->root : outer, name);
  if (outer != model->root || g_str_has_prefix (name, FB_ONNX_TEXT (node->op_type)))
    return outer;
  return fb_module_call_enter (model, outer, name, name, NULL);
}
