// Writes an alternative so that the eye finds at once how it differs from the value.

import { el } from "./dom.js";

/** A longer alternative is cut down to its differences, with this many words on each side of them. */
const [SHORT_CHARACTERS, CONTEXT_WORDS] = [48, 2];
/** Comparing takes the product of the two lengths. */
const MAX_WORDS = 300;

const wordsOf = (text) => text.match(/\S+/g) ?? [];

export function drawDifferences(value, other) {
  const [before, after] = [wordsOf(value), wordsOf(other)];
  if (Math.max(before.length, after.length) > MAX_WORDS) return [other];
  const parts = compare(before, after);
  const same = parts.filter(({ tag }) => !tag).length;
  if (2 * same < after.length || !same || same === parts.length) return [other];
  const isNearChange = (index) =>
    parts.slice(Math.max(0, index - CONTEXT_WORDS), index + CONTEXT_WORDS + 1).some(({ tag }) => tag);
  const isShown = (index) => other.length <= SHORT_CHARACTERS || isNearChange(index);
  return parts.flatMap(({ word, tag }, index) => {
    if (isShown(index)) return [tag ? el(tag, {}, word) : word, " "];
    return index === 0 || isShown(index - 1) ? ["… "] : [];
  });
}

/**
 * Gives `{word, tag}` for each word of `after`, where a new one has the tag "u", and "del" for words that
 * were only left out.
 */
function compare(before, after) {
  // The length of the longest common subsequence from each pair of positions on.
  const common = Array.from({ length: before.length + 1 }, () => Array(after.length + 1).fill(0));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      common[i][j] =
        before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const parts = [];
  let [i, j, isReplaced] = [0, 0, false];
  while (i < before.length || j < after.length) {
    if (before[i] === after[j]) {
      parts.push({ word: after[j] });
      [i, j, isReplaced] = [i + 1, j + 1, false];
    } else if (j < after.length && (i === before.length || common[i][j + 1] >= common[i + 1][j])) {
      parts.push({ word: after[j], tag: "u" });
      [j, isReplaced] = [j + 1, true];
    } else {
      if (!isReplaced) parts.push({ word: before[i], tag: "del" });
      i += 1;
    }
  }
  return parts;
}
