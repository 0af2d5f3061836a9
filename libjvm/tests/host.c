/* Creates a VM, calls it from two threads, and destroys it. */

#include <jni.h>
#include <pthread.h>
#include <stdio.h>

static JavaVM *vm;

static void print_property(JNIEnv *env, const char *name) {
    jclass system = (*env)->FindClass(env, "java/lang/System");
    jmethodID get = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    jstring value = (*env)->CallStaticObjectMethod(env, system, get, (*env)->NewStringUTF(env, name));
    const char *text = (*env)->GetStringUTFChars(env, value, NULL);
    puts(text);
    (*env)->ReleaseStringUTFChars(env, value, text);
}

static void *on_another_thread(void *name) {
    JNIEnv *env;
    if ((*vm)->AttachCurrentThread(vm, (void **)&env, NULL) == JNI_OK) {
        print_property(env, name);
        (*vm)->DetachCurrentThread(vm);
    }
    return NULL;
}

int main(void) {
    JavaVMOption options[] = {{.optionString = "-Dgreeting=from C"}, {.optionString = "-Xmx32m"}};
    JavaVMInitArgs arguments = {.version = JNI_VERSION_10, .nOptions = 2, .options = options};
    JavaVM *found;
    JNIEnv *env;
    jsize count;
    pthread_t other;
    if (JNI_CreateJavaVM(&vm, (void **)&env, &arguments) != JNI_OK) return 1;
    print_property(env, "java.vm.name");
    pthread_create(&other, NULL, on_another_thread, "greeting");
    pthread_join(other, NULL);
    JNI_GetCreatedJavaVMs(&found, 1, &count);
    printf("%d created, the same: %d\n", count, found == vm);
    printf("a second is refused: %d\n", JNI_CreateJavaVM(&found, (void **)&env, &arguments) == JNI_EEXIST);
    return (*vm)->DestroyJavaVM(vm);
}
