#include "background.h"
#include "run/control.h"
#include "run/dialogs.h"
#include "tensor/file.h"

typedef struct {
  FbDocument *document;
  GPtrArray *keys, *handles, *tensors;
  char *path;
  GError *error;
} Save;

static void
save_free (gpointer data)
{
  Save *save = data;

  g_object_unref (save->document);
  g_ptr_array_unref (save->keys);
  g_ptr_array_unref (save->handles);
  g_ptr_array_unref (save->tensors);
  g_free (save->path);
  g_clear_error (&save->error);
  g_free (save);
}

static Save *
save_new (FbRunner *runner)
{
  Save *save = g_new0 (Save, 1);

  save->document = g_object_ref (fb_runner_get_document (runner));
  save->keys = g_ptr_array_new_with_free_func (g_free);
  save->handles = g_ptr_array_new_with_free_func (g_object_unref);
  save->tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  return save;
}

static void
finish (gpointer data)
{
  Save *save = data;
  g_autofree char *name = g_filename_display_basename (save->path);

  if (save->error)
    fb_document_notice (save->document, "Not saved: %s", save->error->message);
  else
    fb_document_notice (save->document, "Saved %s", name);
  save_free (save);
}

static void
write_file (gpointer data)
{
  Save *save = data;

  fb_tensor_file_save (save->path, (const char *const *)save->keys->pdata,
                       (const FbTensor *const *)save->tensors->pdata, save->tensors->len,
                       &save->error);
}

static void
on_downloaded (GObject *source, GAsyncResult *result, gpointer data)
{
  Save *save = data;
  FbTensor *tensor = fb_handle_read_finish (result, &save->error);

  if (!tensor) {
    finish (save);
    return;
  }
  g_ptr_array_add (save->tensors, tensor);
  if (save->tensors->len < save->handles->len)
    fb_handle_download (save->handles->pdata[save->tensors->len], NULL, on_downloaded, save);
  else
    fb_in_background (write_file, finish, save);
}

static void
on_chosen (gpointer runner, const char *path)
{
  Save *save = g_object_steal_data (runner, "save");

  save->path = g_strdup (path);
  fb_handle_download (save->handles->pdata[0], NULL, on_downloaded, save);
}

/* The runner keeps @save while the dialog is up, so that a cancelled one is freed too. */
static void
ask (FbRunner *runner, Save *save, const char *title, const char *stem, const char *suffix)
{
  g_autofree char *name = g_strdelimit (g_strconcat (stem, suffix, NULL), ":/", '-');

  g_object_set_data_full (G_OBJECT (runner), "save", save, save_free);
  fb_choose_file ((FbFileQuestion){ title, name }, on_chosen, runner);
}

void
fb_save_outputs (FbRunner *runner)
{
  FbDocument *document = fb_runner_get_document (runner);
  JsonObject *outputs = fb_json_get_object (fb_runner_get_report (runner), "outputs");

  if (!outputs || json_object_get_size (outputs) == 0 || fb_runner_is_stale (runner)) {
    fb_document_notice (document, "There are no current outputs to save. Run the graph first");
    return;
  }

  Save *save = save_new (runner);
  FB_JSON_EACH_MEMBER (id, output, outputs) {
    g_ptr_array_add (save->keys, g_strdup (id));
    g_ptr_array_add (save->handles,
                     fb_handle_new (fb_runner_get_client (runner), id, FB_PROBE_SOON));
  }
  ask (runner, save, "Save Outputs", fb_document_get_name (document), "-outputs.safetensors");
}

void
fb_save_tensor (FbRunner *runner, FbHandle *handle, const char *name)
{
  Save *save = save_new (runner);

  g_ptr_array_add (save->keys, g_strdup (name));
  g_ptr_array_add (save->handles, g_object_ref (handle));
  ask (runner, save, "Save Tensor", name, ".npy");
}
