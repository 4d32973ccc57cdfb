// Turns the server's description of a document into the tables that the page shows. None of it changes later.

export const KEY_INPUT = "[key]";

/** Rows are counted from 1 for people. */
export const spoken = (path) =>
  path.replace(/\[(\d+)\]\.?/g, (_, row) => ` › row ${+row + 1} › `).replace(/ › $/, "");

export const isInside = (path, parent) =>
  path === parent || path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`);
export const relativePath = (path, parent) => path.slice(parent.length).replace(/^\./, "");
/** Whether a path is in a field that all members of a union have, and that a change of member leaves alone. */
export const isShared = (path, union) => Boolean(union.shared?.some((shared) => isInside(path, shared)));
export const isList = (entry) => entry.field.kind === "list";
export const partOf = (list) => (list.field.isDict ? "key" : "row");
/** Whether an alternative has a place of its own, and is not another reading of the value's. */
export const isElsewhere = ({ span }, entry) =>
  Boolean(span) && !(entry.span && span[0] < entry.span[1] && span[1] > entry.span[0]);
export const inputLabel = (name) => (name === KEY_INPUT ? "key" : name || "value");

export function readDocument(given) {
  const text = given.text ?? "";
  const toUnits = unitsIn(text);
  const placed = (thing) => ({ ...thing, span: thing.span?.map(toUnits) ?? null });
  const withField = (thing) => ({ ...thing, field: given.fields[thing.field] });
  const unions = new Map(given.unions.map((union) => [union.path, withField(union)]));
  const entries = given.entries.map((entry) => ({
    ...placed(withField(entry)),
    id: entry.path,
    label: spoken(entry.path),
    union: unions.get(entry.union),
    alternatives: entry.alternatives.map(placed),
  }));
  const byList = Map.groupBy(entries, (entry) => entry.list);
  return {
    id: given.id,
    title: `${given.docClass} · ${given.documentId}`,
    text,
    toUnits,
    /** The offsets at which the text goes on to another page. It is null if there is no original file. */
    pageStarts: given.pageStarts?.map(([offset, number]) => [toUnits(offset), number]) ?? null,
    entries,
    unions,
    byList,
    tables: tablesOf(byList),
  };
}

export const pageOf = (doc, offset) =>
  (doc.pageStarts.findLast(([start]) => start <= offset) ?? doc.pageStarts[0])?.[1] ?? 1;

/** The server counts code points, where a JavaScript string counts UTF-16 units. */
function unitsIn(text) {
  if (!/[\ud800-\udfff]/.test(text)) return (offset) => offset;
  const units = [0];
  for (const character of text) units.push(units.at(-1) + character.length);
  return (offset) => units[offset];
}

/** Gives `{entries}` for each run of single values, and `{list, columns, rows}` for each list or dict. */
function tablesOf(byList) {
  const tables = [];
  for (const entry of byList.get(undefined) ?? []) {
    if (isList(entry)) tables.push(...listTables(entry, byList));
    else if (tables.at(-1)?.entries) tables.at(-1).entries.push(entry);
    else tables.push({ entries: [entry] });
  }
  return tables;
}

/** A list's table is followed by those of the lists inside its rows. */
function listTables(list, byList) {
  const inside = byList.get(list.path) ?? [];
  const rows = [...Map.groupBy(inside, (entry) => entry.row)].map(([path, entries], index) => ({
    path,
    label: entries[0].key ?? `${index + 1}`,
    cells: new Map(
      entries.filter((entry) => !isList(entry)).map((entry) => [relativePath(entry.path, path), entry]),
    ),
  }));
  const kinds = new Map(
    rows.flatMap((row) => [...row.cells].map(([name, entry]) => [name, entry.field.kind])),
  );
  const typed = list.field.members.flatMap((member) => [
    ...Object.keys(member.tags),
    ...member.inputs.map(([name]) => name),
  ]);
  const names = [...new Set([...typed, ...kinds.keys()])].filter((name) => name !== KEY_INPUT);
  const columns = names.map((name) => ({ name, kind: kinds.get(name) ?? "" }));
  list.rowCount = rows.length;
  return [{ list, columns, rows }, ...inside.filter(isList).flatMap((inner) => listTables(inner, byList))];
}

export const addedId = (list, index, name) => JSON.stringify([list.path, index, name]);

/**
 * Lists all that a reviewer can go to, in reading order: a list's rows, its added rows, and then the list.
 */
export function readingOrder(doc, answers) {
  return doc.tables.flatMap(({ entries, list, columns, rows }) => {
    if (entries) return entries;
    const cells = rows.flatMap((row) => columns.map(({ name }) => row.cells.get(name)).filter(Boolean));
    const added = (answers.get(list.path)?.added ?? []).flatMap((row, index) => addedCells(list, row, index));
    return [...cells, ...added, list];
  });
}

/** The cells of a row that a reviewer added have the shape of entries, so that they are corrected alike. */
function addedCells(list, row, index) {
  return list.field.members[row.member].inputs.map(([name, hint]) => ({
    id: addedId(list, index, name),
    label: `${list.label} › new ${partOf(list)} ${index + 1} › ${inputLabel(name)}`,
    added: { list, index, name },
    list: list.path,
    value: row.cells[name] ?? "",
    field: { kind: hint, hint, options: [], members: [] },
    alternatives: [],
    reasons: [],
  }));
}
