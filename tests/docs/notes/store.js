export const notes = new Map();

export function add(text) {
  const id = `note-${notes.size + 1}`;
  notes.set(id, text);
  return id;
}

// The fault that the page's test finds: this should delete.
export function remove(id) {
  return notes.has(id);
}
