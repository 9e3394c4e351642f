package sonoedge

/** Everything that this library refuses. The message says what arrived, and what to do. */
public sealed class SonoedgeException(message: String, cause: Throwable?) : RuntimeException(message, cause)

/** A frame, box, key or clinical value cannot be used. */
public class InputException(message: String) : SonoedgeException(message, null)

/** A bundle is damaged, too new or not trusted. */
public class BundleException(message: String, cause: Throwable? = null) : SonoedgeException(message, cause)

/** The runtime cannot run the bundle correctly. */
public class BackendException(message: String, cause: Throwable? = null) : SonoedgeException(message, cause)
