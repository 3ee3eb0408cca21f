// The reader's place is in the address, so it survives a reload and can be shared.

export const TABS = {
  policies: "Policies",
  upcoming: "Upcoming",
  blocked: "Blocked",
  kept: "Kept",
  disks: "Disks",
  balancers: "Load balancers",
  history: "History",
  objects: "Objects",
};

export function place() {
  const found = new URLSearchParams(location.hash.slice(1));
  const text = (key) => found.get(key) ?? "";
  return {
    view: Object.hasOwn(TABS, text("view")) ? text("view") : "policies",
    as: text("as") === "list" ? "list" : "",
    q: text("q"),
    policy: text("policy"),
    owner: text("owner"),
    object: text("object"),
    offset: /^\d{1,9}$/.test(text("offset")) ? text("offset") : "",
  };
}

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

// Any change but paging goes back to the first page, and leaves the object that is open.
export function href(changes) {
  return `#${query({ ...place(), offset: "", object: "", ...changes })}`;
}

export function isFiltered() {
  const { q, policy, owner } = place();
  return Boolean(q.trim() || policy || owner);
}
