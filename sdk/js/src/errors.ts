/** A refusal, in one line that says what to do. `name` is the SDK's class, such as `InputError` or `BundleError`. */
export class SonoedgeError extends Error {
  constructor(name: string, message: string) {
    super(message);
    this.name = name;
  }
}
