/** Fails a run in which a test was skipped: what needs a server says so and fails. Filtering by name is not a skip. */
export default class NoSkips {
  onInit(vitest) {
    this.filtered = Boolean(vitest.config.testNamePattern);
  }

  onTestCaseResult(test) {
    if (this.filtered || test.result().state !== "skipped") return;
    console.error(`Skipped: ${test.fullName}`);
    process.exitCode = 1;
  }
}
