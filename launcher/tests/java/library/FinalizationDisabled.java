// With finalization off, an object that has a finalizer is collected like any other.
// jdk: 21
// flags: --finalization=disabled

import java.lang.ref.PhantomReference;

public class FinalizationDisabled {
    @Override
    @SuppressWarnings("removal")
    protected void finalize() {
        System.out.println("finalized");
    }

    public static void main(String[] args) {
        PhantomReference<Object> reference = new PhantomReference<>(new FinalizationDisabled(), null);
        System.gc();
        System.out.println("collected at once: " + reference.refersTo(null));
    }
}
