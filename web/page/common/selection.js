// A value that parts of the page follow.

/** @template T */
export class Selection {
  /** @param {T} value */
  constructor(value) {
    this.value = value;
    this.followers = [];
  }

  set(value) {
    this.value = value;
    for (const follower of this.followers) follower(value);
  }

  /** Calls `follower` now, and after every change. */
  follow(follower) {
    this.followers.push(follower);
    follower(this.value);
  }
}
