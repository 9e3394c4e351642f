// The camera, the pickers, the share sheet and the decoders, for platforms/ios.py. Compile with -fobjc-arc.
// Python's worker thread has no autorelease pool, so the methods that it calls make their own.

#import <AVFoundation/AVFoundation.h>
#import <ImageIO/ImageIO.h>
#import <UIKit/UIKit.h>
#import <UniformTypeIdentifiers/UniformTypeIdentifiers.h>

typedef NS_ENUM(int, SonoState) { SonoWaiting, SonoChosen, SonoCancelled, SonoFailed };

@interface SonoDevice : NSObject <UIImagePickerControllerDelegate, UINavigationControllerDelegate, UIDocumentPickerDelegate>
@end

@implementation SonoDevice {
    SonoState _state;
    NSURL *_target;
}

- (int)state {
    return _state;
}

- (BOOL)keepOutOfBackups:(NSString *)folder {
    return [[NSURL fileURLWithPath:folder] setResourceValue:@YES forKey:NSURLIsExcludedFromBackupKey error:nil];
}

- (NSString *)surroundings {
    UIEdgeInsets bars = self.window.safeAreaInsets;
    CGFloat scale = self.window.screen.nativeScale;
    NSDictionary *facts = @{
        @"language": NSLocale.preferredLanguages.firstObject ?: @"en",
        @"insets": @[@(bars.left * scale), @(bars.top * scale), @(bars.right * scale), @(bars.bottom * scale)],
    };
    NSData *text = [NSJSONSerialization dataWithJSONObject:facts options:0 error:nil];
    return [[NSString alloc] initWithData:text encoding:NSUTF8StringEncoding];
}

#pragma mark Asking and sharing

- (void)ask:(NSString *)wanted into:(NSString *)path {
    _state = SonoWaiting;
    _target = [NSURL fileURLWithPath:path];
    if ([wanted isEqualToString:@"model"] || [wanted isEqualToString:@"backup"]) {
        UIDocumentPickerViewController *files =
            [[UIDocumentPickerViewController alloc] initForOpeningContentTypes:@[UTTypeData] asCopy:YES];
        files.delegate = self;
        [self present:files];
        return;
    }
    BOOL camera = [wanted isEqualToString:@"photo"];
    UIImagePickerControllerSourceType source =
        camera ? UIImagePickerControllerSourceTypeCamera : UIImagePickerControllerSourceTypePhotoLibrary;
    if (![UIImagePickerController isSourceTypeAvailable:source]) {
        _state = SonoFailed;
        return;
    }
    UIImagePickerController *picker = [UIImagePickerController new];
    picker.sourceType = source;
    picker.delegate = self;
    picker.modalInPresentation = YES;  // swiping it away would tell no delegate
    if (camera) {
        picker.cameraFlashMode = UIImagePickerControllerCameraFlashModeOff;
    } else {
        picker.mediaTypes = @[UTTypeImage.identifier, UTTypeMovie.identifier];
        picker.imageExportPreset = UIImagePickerControllerImageURLExportPresetCurrent;
        picker.videoExportPreset = AVAssetExportPresetPassthrough;
    }
    [self present:picker];
}

- (void)share:(NSString *)path {
    id item = [NSURL fileURLWithPath:path];
    if ([path.pathExtension isEqualToString:@"txt"]) {  // as words, which Messages takes
        item = [NSString stringWithContentsOfFile:path encoding:NSUTF8StringEncoding error:nil] ?: item;
    }
    UIActivityViewController *sheet = [[UIActivityViewController alloc] initWithActivityItems:@[item] applicationActivities:nil];
    CGRect bounds = self.window.bounds;  // on an iPad the sheet needs a place to point at
    sheet.popoverPresentationController.sourceView = self.window;
    sheet.popoverPresentationController.sourceRect = CGRectMake(CGRectGetMidX(bounds), CGRectGetMaxY(bounds) - 80, 1, 1);
    [self present:sheet];
}

- (void)imagePickerController:(UIImagePickerController *)picker didFinishPickingMediaWithInfo:(NSDictionary *)info {
    NSURL *file = info[UIImagePickerControllerMediaURL] ?: info[UIImagePickerControllerImageURL];
    if (file) {
        [self take:file];
    } else {
        NSData *jpeg = UIImageJPEGRepresentation(info[UIImagePickerControllerOriginalImage], 0.95);
        _state = [jpeg writeToURL:_target atomically:YES] ? SonoChosen : SonoFailed;
    }
    [picker dismissViewControllerAnimated:YES completion:nil];
}

- (void)imagePickerControllerDidCancel:(UIImagePickerController *)picker {
    _state = SonoCancelled;
    [picker dismissViewControllerAnimated:YES completion:nil];
}

- (void)documentPicker:(UIDocumentPickerViewController *)picker didPickDocumentsAtURLs:(NSArray<NSURL *> *)files {
    [self take:files.firstObject];
}

- (void)documentPickerWasCancelled:(UIDocumentPickerViewController *)picker {
    _state = SonoCancelled;
}

// A picker leaves its own copy in the app's temporary folder, where an original must not stay.
- (void)take:(NSURL *)file {
    _state = [NSFileManager.defaultManager copyItemAtURL:file toURL:_target error:nil] ? SonoChosen : SonoFailed;
    [NSFileManager.defaultManager removeItemAtURL:file error:nil];
}

- (UIWindow *)window {
    return ((UIWindowScene *)UIApplication.sharedApplication.connectedScenes.anyObject).keyWindow;
}

- (void)present:(UIViewController *)controller {
    [self.window.rootViewController presentViewController:controller animated:YES completion:nil];
}

#pragma mark Decoding

// Upright, and with at most `side` pixels on its longer side. The whole bitmap is never held.
- (BOOL)writePhoto:(NSString *)path side:(double)side to:(NSString *)png {
    @autoreleasepool {
        CGImageSourceRef source = CGImageSourceCreateWithData((__bridge CFDataRef)[NSData dataWithContentsOfFile:path], NULL);
        if (!source) {
            return NO;
        }
        NSDictionary *options = @{
            (__bridge id)kCGImageSourceCreateThumbnailFromImageAlways: @YES,
            (__bridge id)kCGImageSourceCreateThumbnailWithTransform: @YES,
            (__bridge id)kCGImageSourceThumbnailMaxPixelSize: @(side),
        };
        CGImageRef photo = CGImageSourceCreateThumbnailAtIndex(source, 0, (__bridge CFDictionaryRef)options);
        CFRelease(source);
        if (!photo) {
            return NO;
        }
        NSData *data = UIImagePNGRepresentation([UIImage imageWithCGImage:photo]);
        CGImageRelease(photo);
        return [data writeToFile:png atomically:NO];
    }
}

- (double)secondsOf:(NSString *)path {
    @autoreleasepool {
        CMTime length = [self clipAt:path].duration;
        return CMTIME_IS_NUMERIC(length) ? CMTimeGetSeconds(length) : 0;
    }
}

- (BOOL)writeFrameOf:(NSString *)path at:(double)seconds to:(NSString *)png {
    @autoreleasepool {
        AVAssetImageGenerator *frames = [AVAssetImageGenerator assetImageGeneratorWithAsset:[self clipAt:path]];
        frames.appliesPreferredTrackTransform = YES;
        frames.requestedTimeToleranceBefore = frames.requestedTimeToleranceAfter = CMTimeMake(1, 30);
        CGImageRef frame = [frames copyCGImageAtTime:CMTimeMakeWithSeconds(seconds, 600) actualTime:NULL error:nil];
        if (!frame) {
            return NO;
        }
        NSData *data = UIImagePNGRepresentation([UIImage imageWithCGImage:frame]);
        CGImageRelease(frame);
        return [data writeToFile:png atomically:NO];
    }
}

// AVFoundation goes by a file's name, and the app's copy of any original ends in .jpg.
- (AVURLAsset *)clipAt:(NSString *)path {
    NSDictionary *options = @{AVURLAssetOverrideMIMETypeKey: @"video/quicktime"};
    return [AVURLAsset URLAssetWithURL:[NSURL fileURLWithPath:path] options:options];
}

@end
