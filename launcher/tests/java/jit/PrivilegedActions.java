// A privileged action stops a stack walk at its caller, in compiled code too.
// flags: -Xbatch

import static support.Out.show;

import java.security.*;

@SuppressWarnings("removal")
public class PrivilegedActions {
    static final Permission EXIT = new RuntimePermission("exitVM.0");
    static final AccessControlContext POWERLESS = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, null)});

    static boolean isAllowed(Permission permission) {
        try {
            AccessController.checkPermission(permission);
            return true;
        } catch (SecurityException refused) {
            return false;
        }
    }

    static boolean privileged(Permission permission) {
        return AccessController.doPrivileged((PrivilegedAction<Boolean>) () -> isAllowed(permission));
    }

    public static void main(String[] args) {
        // Later JDKs refuse every permission.
        boolean hasPermissions = isAllowed(EXIT);
        int[] allowed = new int[3];
        AccessController.doPrivileged((PrivilegedAction<Void>) () -> {
            for (int i = 0; i < 5000; i++) {
                if (isAllowed(EXIT)) allowed[0]++;
                if (privileged(EXIT) == hasPermissions) allowed[1]++;
                if (privileged(new AllPermission())) allowed[2]++;
            }
            return null;
        }, POWERLESS);
        show("restricted, privileged, beyond the caller's own", allowed[0], allowed[1], allowed[2]);
    }
}
